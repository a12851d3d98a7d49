use bytes::Bytes;

use super::*;

type Pieces = Vec<Vec<u8>>;

/// The body cut in two at every place, and in chunks of every small size.
fn chunkings(body: &[u8]) -> impl Iterator<Item = Vec<&[u8]>> {
    let halves = (0..=body.len()).map(|at| vec![&body[..at], &body[at..]]);
    halves.chain((1..8).map(|size| body.chunks(size).collect()))
}

fn run(
    chunks: &[&[u8]],
    mut advance: impl FnMut(&mut Window) -> Result<bool, Fault>,
) -> Result<(Pieces, Window), Fault> {
    let (mut window, mut pieces) = (Window::default(), Vec::new());
    for chunk in chunks {
        window.feed(Bytes::copy_from_slice(chunk));
        while advance(&mut window)? {
            pieces.push(window.piece().to_vec());
        }
        window.set_aside()?;
        window.shrink();
    }
    Ok((pieces, window))
}

fn list(protobuf: bool, chunks: &[&[u8]]) -> Result<(Pieces, PageEnd), Fault> {
    let mut framer = ListFramer::new(protobuf);
    let (items, _) = run(chunks, |window| framer.advance(window))?;
    Ok((items, framer.finish()?))
}

fn events(protobuf: bool, chunks: &[&[u8]]) -> Result<Vec<(EventType, Vec<u8>)>, Fault> {
    let mut framer = EventFramer::new(protobuf);
    let (frames, window) = run(chunks, |window| framer.advance(window))?;
    if framer.is_inside_frame(&window) {
        return Err(Fault::Cut);
    }
    let parsed = frames.iter().map(|frame| framer.parse(frame));
    parsed
        .map(|event| event.map(|event| (event.what, event.object.to_vec())))
        .collect()
}

fn field(number: u8, value: &[u8]) -> Vec<u8> {
    let length = match value.len() {
        short @ ..128 => vec![short as u8],
        long => vec![long as u8 | 0x80, (long >> 7) as u8],
    };
    [&[number << 3 | 2], &length[..], value].concat()
}

fn envelope(message: &[u8]) -> Vec<u8> {
    [
        b"k8s\0".to_vec(),
        field(1, &field(2, b"Kind")),
        field(2, message),
    ]
    .concat()
}

fn page_end() -> PageEnd {
    PageEnd {
        resource_version: "7".into(),
        token: "next".into(),
    }
}

const ITEMS: [&str; 4] = [
    r#"{"a":"}{\"\\","items":[{"b":"\\\"}"}]}"#,
    "{}",
    r#"{"metadata":{"resourceVersion":"1","continue":"no"},"é":"]"}"#,
    "{\n  \"\": \"\"\n}",
];

fn json_lists(items: &str) -> [String; 3] {
    let metadata = r#""metadata":{"continue":"next","resourceVersion":"7","x":{"items":[{}]}}"#;
    [
        format!(r#"{{"kind":"AList","apiVersion":"v1",{metadata},"items":{items}}}"#),
        format!(r#"{{"apiVersion":"v1","items":{items},"kind":"AList",{metadata}}}"#),
        format!(
            " {{\r\n \"items\" : {items} ,\n \"a\\\"items\":[{{}}], \"kind\": \"AList\", {metadata}\n}}"
        ),
    ]
}

#[test]
fn a_json_list_reads_the_same_in_any_key_order_and_any_chunks() {
    let all: Pieces = ITEMS.map(Into::into).into();
    let spellings = [
        (format!("[{}]", ITEMS.join(",\n ")), all),
        ("[]".into(), vec![]),
        ("null".into(), vec![]),
    ];
    for (items, expected) in spellings {
        for body in json_lists(&items) {
            for chunks in chunkings(body.as_bytes()) {
                assert_eq!(
                    list(false, &chunks),
                    Ok((expected.clone(), page_end())),
                    "{body}"
                );
            }
        }
    }
}

#[test]
fn a_protobuf_list_reads_the_same_in_any_chunks() {
    for items in [
        vec![b"a".to_vec(), vec![], vec![0x12; 300], b"z".to_vec()],
        vec![],
    ] {
        let mut message = field(
            1,
            &[
                field(1, b""),
                field(2, b"7"),
                field(3, b"next"),
                vec![0x20, 0x81, 1],
            ]
            .concat(),
        );
        message.extend(items.iter().flat_map(|item| field(2, item)));
        let body = [envelope(&message), field(3, b""), field(4, b"")].concat();
        for chunks in chunkings(&body) {
            assert_eq!(list(true, &chunks), Ok((items.clone(), page_end())));
        }
    }
}

#[test]
fn a_list_cut_anywhere_is_an_error() {
    let json = json_lists(&format!("[{}]", ITEMS.join(","))).map(|body| (false, body.into_bytes()));
    let protobuf = envelope(
        &[
            field(1, &field(2, b"7")),
            field(2, b"a"),
            field(2, &[1; 200]),
        ]
        .concat(),
    );
    for (protobuf, body) in json.into_iter().chain([(true, protobuf)]) {
        assert!(list(protobuf, &[&body]).is_ok());
        for end in 0..body.len() {
            assert_eq!(list(protobuf, &[&body[..end]]), Err(Fault::Cut), "{end}");
        }
    }
}

#[test]
fn other_documents_do_not_pass_for_an_empty_list() {
    for body in [
        "{}",
        r#"{"kind":"Status"}"#,
        "[]",
        "<html>",
        r#"{"items":[1]}"#,
        r#"{"items":{}}"#,
        r#"{"items":[]}{}"#,
        r#"{"kind":"AList","metadata":["7"]}"#,
    ] {
        assert_eq!(
            list(false, &[body.as_bytes()]),
            Err(Fault::NotAList),
            "{body}"
        );
    }
    let overrunning_item = [envelope(&[0x0a, 0, 0x12, 5]), vec![0; 5]].concat();
    for body in [b"{\"items\":[]}".to_vec(), envelope(b""), overrunning_item] {
        assert_eq!(list(true, &[&body]), Err(Fault::NotAList));
    }
}

#[test]
fn a_protobuf_list_that_could_be_read_in_two_ways_is_refused() {
    let metadata = field(1, &field(3, b"next"));
    for body in [
        [envelope(&metadata), field(2, &field(2, b"a"))].concat(),
        envelope(&[metadata.clone(), field(1, b"")].concat()),
        [envelope(&[metadata, vec![0x1a]].concat()), vec![0]].concat(),
    ] {
        assert_eq!(list(true, &[&body]), Err(Fault::NotAList));
    }
}

#[test]
fn events_read_the_same_in_any_chunks_and_a_cut_one_is_an_error() {
    let object = ITEMS[0];
    let json = [
        format!("{{\"type\":\"ADDED\",\"object\":{object}}}\n"),
        format!("{{ \"object\": {object}, \"type\": \"DELETED\" }}\r\n"),
    ];
    let protobuf = ["ADDED", "DELETED"].map(|what| {
        let event = [
            field(1, what.as_bytes()),
            field(2, &field(1, &envelope(object.as_bytes()))),
        ]
        .concat();
        [(event.len() as u32).to_be_bytes().to_vec(), event].concat()
    });
    for (protobuf, frames) in [(false, json.map(String::into_bytes)), (true, protobuf)] {
        let body = frames.concat();
        for chunks in chunkings(&body) {
            let expected = [EventType::Added, EventType::Deleted].map(|what| (what, object.into()));
            assert_eq!(events(protobuf, &chunks), Ok(expected.into()));
        }
        for end in (1..body.len()).filter(|&end| end != frames[0].len()) {
            assert_eq!(events(protobuf, &[&body[..end]]), Err(Fault::Cut), "{end}");
        }
    }
}

#[test]
fn an_item_within_one_chunk_is_not_copied() {
    let chunk = Bytes::from_static(br#"{"items":[{"a":1},{"b":2}]}"#);
    let (mut framer, mut window) = (ListFramer::new(false), Window::default());
    window.feed(chunk.clone());
    for offset in [10, 18] {
        assert_eq!(framer.advance(&mut window), Ok(true));
        assert_eq!(window.piece().as_ptr(), chunk[offset..].as_ptr());
    }
}

#[test]
fn a_frame_of_the_largest_size_is_read() {
    let length = u32::try_from(super::MAX_PIECE).unwrap().to_be_bytes();
    let megabyte = vec![b'x'; 1 << 20];
    let chunks = [&[&length[..]][..], &[&megabyte[..]; 64]].concat();
    let mut framer = EventFramer::new(true);
    let (frames, _) = run(&chunks, |window| framer.advance(window)).unwrap();
    assert_eq!(frames[0].len(), super::MAX_PIECE);
}

#[test]
fn an_oversized_frame_is_refused() {
    assert_eq!(events(true, &[&[0xff; 4]]), Err(Fault::TooLarge));
    let megabyte = vec![b'x'; 1 << 20];
    assert_eq!(events(false, &[&megabyte[..]; 65]), Err(Fault::TooLarge));
}

#[test]
fn damaged_bytes_never_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let protobuf = envelope(&[field(1, &field(2, b"7")), field(2, &[1; 20])].concat());
    let json = json_lists(&format!("[{}]", ITEMS.join(",")))[0]
        .clone()
        .into_bytes();
    let mut refused = 0;
    for round in 0..4000 {
        let is_protobuf = round % 2 == 0;
        let mut body = if is_protobuf {
            protobuf.clone()
        } else {
            json.clone()
        };
        for _ in 0..3 {
            let at = random.usize(..body.len());
            body[at] = random.choice(*b"\"\\{}[]\0\x12\x7f\xff").unwrap();
        }
        let chunks: Vec<_> = body.chunks(random.usize(1..9)).collect();
        let whole = list(is_protobuf, &[&body]);
        assert_eq!(list(is_protobuf, &chunks), whole);
        assert!(EventFramer::new(is_protobuf).parse(&body).is_err());
        refused += usize::from(whole.is_err());
    }
    assert!(refused > 1000);
}
