//! The framing of lists, watches and refusals. An input is a byte that picks the format, a byte
//! that decides where the chunks end, then the body.

#[path = "../../crates/trimtab/src/api/framing/mod.rs"]
mod framing;
#[path = "../../crates/trimtab/src/api/protobuf.rs"]
mod protobuf;
#[path = "../../crates/trimtab/src/api/status.rs"]
mod status;

use bytes::Bytes;
use fastrand::Rng;
use serde_json::Value;

#[allow(unused_imports, reason = "the framing module exports it for the watch")]
use self::framing::{Event, EventType};
use self::framing::{EventFramer, Fault, ListFramer, PageEnd, Window};
use crate::sample::{int, nest, text};

type Pieces = Vec<Vec<u8>>;

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let envelope = |fields: &[Vec<u8>]| {
        let types = nest(1, &[text(2, "Kind")]);
        [protobuf::MAGIC, &types, &nest(2, fields), &text(3, "")].concat()
    };
    let object = r#"{"a":"}{\"\\","items":[{}]}"#;
    let metadata = r#""metadata":{"resourceVersion":"7","continue":"x"}"#;
    let json = [
        format!(r#"{{"kind":"AList",{metadata},"items":[{object},{{}}]}}"#),
        format!("{{ \"items\" : [ {object}\n], {metadata} }}"),
        format!(r#"{{"kind":"AList","items":null,{metadata}}}"#),
        format!("{{\"type\":\"ADDED\",\"object\":{object}}}\n\n").repeat(2),
        format!("{{\"object\": {object}, \"type\": \"ERROR\"}}\r\n"),
        r#"{"message":"é, got x","details":{"causes":[{"field":"patch"}]}}"#.to_owned(),
    ];
    let page = nest(1, &[text(2, "7"), text(3, "x"), int(4, 200)]);
    let event = [
        text(1, "DELETED"),
        nest(2, &[text(1, envelope(&[int(1, 1)]))]),
    ]
    .concat();
    let details = nest(5, &[nest(4, &[text(3, "patch")]), int(5, 1)]);
    let protobuf = [
        envelope(&[page, text(2, "a"), text(2, ""), text(2, [0x12; 130])]),
        [&(event.len() as u32).to_be_bytes(), &event[..]]
            .concat()
            .repeat(2),
        envelope(&[text(3, "no map[x]"), details, int(6, 429)]),
    ];
    let json = json.map(|body| [&[0, 0], body.as_bytes()].concat());
    let protobuf = protobuf.map(|body| [&[1, 0], &body[..]].concat());
    [&json[..], &protobuf].concat()
}

pub(crate) fn check(input: &[u8]) {
    let [format, cuts, body @ ..] = input else {
        return;
    };
    let is_protobuf = format % 2 == 1;
    let mut random = Rng::with_seed((*cuts).into());
    let chunks: Vec<_> = body.chunk_by(|_, _| random.u8(..=cuts % 16) > 0).collect();

    let page = list(is_protobuf, &[body]);
    assert_eq!(list(is_protobuf, &chunks), page);
    match page {
        Ok((items, end)) if is_protobuf => check_protobuf_list(body, &items, &end),
        Ok((items, end)) => check_json_list(body, &items, &end),
        Err(_) => {}
    }

    let frames = watch(is_protobuf, &[body]);
    assert_eq!(watch(is_protobuf, &chunks), frames);
    for frame in frames.iter().flat_map(|(frames, _)| frames) {
        let event = EventFramer::new(is_protobuf).parse(frame);
        // What is not JSON fails when it is decoded.
        if let (false, Ok(event)) = (is_protobuf, event)
            && let (Some(line), Some(object)) = (json(frame), json(event.object))
        {
            assert!(line.is_array() || line["object"] == object);
        }
    }

    let (head, ()) = http::Response::new(()).into_parts();
    status::withhold_secret(&mut status::from_reply(&head, body));
}

fn json(bytes: &[u8]) -> Option<Value> {
    serde_json::from_slice(bytes).ok()
}

/// Feeds the chunks as a stream does.
fn cut(
    chunks: &[&[u8]],
    mut advance: impl FnMut(&mut Window) -> Result<bool, Fault>,
) -> Result<(Pieces, Window), Fault> {
    let (mut pieces, mut window) = (Pieces::new(), Window::default());
    for chunk in chunks {
        window.feed(Bytes::from(chunk.to_vec()));
        while advance(&mut window)? {
            pieces.push(window.piece().into());
        }
        window.set_aside()?;
    }
    Ok((pieces, window))
}

fn list(is_protobuf: bool, chunks: &[&[u8]]) -> Result<(Pieces, PageEnd), Fault> {
    let mut framer = ListFramer::new(is_protobuf);
    let (items, _) = cut(chunks, |window| framer.advance(window))?;
    framer.finish().map(|end| (items, end))
}

/// The frames, and whether the body ends inside another.
fn watch(is_protobuf: bool, chunks: &[&[u8]]) -> Result<(Pieces, bool), Fault> {
    let mut framer = EventFramer::new(is_protobuf);
    let (frames, window) = cut(chunks, |window| framer.advance(window))?;
    Ok((frames, framer.is_inside_frame(&window)))
}

fn check_json_list(body: &[u8], items: &Pieces, end: &PageEnd) {
    let Some(list) = json(body) else { return };
    let expected = list["items"].as_array().into_iter().flatten().cloned();
    assert!(expected.map(Some).eq(items.iter().map(|item| json(item))));
    let said = |name: &str| list["metadata"][name].as_str().unwrap_or_default();
    assert_eq!(end.resource_version, said("resourceVersion"));
    assert_eq!(end.token, said("continue"));
}

fn check_protobuf_list(body: &[u8], items: &Pieces, end: &PageEnd) {
    let list = protobuf::unwrap_envelope(body).unwrap();
    assert!(protobuf::is_whole(list));
    assert!(protobuf::repeated(list, 2).eq(items));
    let metadata = protobuf::field(list, 1).unwrap();
    assert_eq!(end.resource_version, protobuf::text(metadata, 2));
    assert_eq!(end.token, protobuf::text(metadata, 3));
}
