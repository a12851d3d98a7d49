use super::{
    records::{Record, Records},
    scalars::text,
};
use crate::wire::{Error, Header};

/// Every kind has its `ObjectMeta` in field 1, so this needs no table.
pub(in crate::wire) fn header(object: &[u8]) -> Result<Header<'_>, Error> {
    let mut header = Header::default();
    let mut metadata = match Records(object).next()? {
        Some(Record { number: 1, payload }) => Records(payload.bytes()?),
        _ => {
            return Err(Error::malformed(
                "the protobuf does not begin with metadata",
            ));
        }
    };
    while let Some(Record { number, payload }) = metadata.next()? {
        match number {
            1 => header.name = text(payload.bytes()?),
            3 => header.namespace = text(payload.bytes()?),
            5 => header.uid = text(payload.bytes()?),
            6 => header.resource_version = text(payload.bytes()?),
            7 => header.generation = Some(payload.int()?).filter(|&count| count != 0),
            9 => header.terminating = !payload.bytes()?.is_empty(),
            10.. => break,
            _ => {}
        }
    }
    Ok(header)
}
