//! Walks an object as it arrives, to find fields that the table lacks.

use super::{
    message::{Message, Shape, Type, out_of_order, unknown_field},
    records::{Payload, Record, Records},
};
use crate::wire::error::{Fault, Step};

pub(super) fn check(message: Message, bytes: &[u8]) -> Result<(), Fault> {
    let mut records = Records(bytes);
    let mut lowest_allowed = 0;
    while let Some(Record { number, payload }) = records.next()? {
        let field = message.field(number)?;
        if number < lowest_allowed {
            return Err(out_of_order());
        }
        lowest_allowed = number + u64::from(matches!(field.shape, Shape::Single | Shape::Inline));
        let known = match (field.shape, payload) {
            (Shape::Map, Payload::Bytes(entry)) => fits_entry(field.element, entry),
            (Shape::Map, _) => Ok(false),
            _ => fits(field.element, payload),
        };
        match known {
            Ok(true) => {}
            Ok(false) => return Err(unknown_field(message.0.name, number)),
            Err(fault) if field.shape == Shape::Inline => return Err(fault),
            Err(fault) => return Err(fault.under(Step::Key(field.name.as_bytes()))),
        }
    }
    Ok(())
}

/// Whether a record is a value of the type, with nothing more in it.
#[inline(always)]
fn fits(element: Type, payload: Payload<'_>) -> Result<bool, Fault> {
    match (element, payload) {
        (Type::String | Type::Bytes, Payload::Bytes(_))
        | (Type::Bool | Type::Int, Payload::Varint(_)) => Ok(true),
        (Type::Message(message), Payload::Bytes(bytes)) => check(message, bytes).map(|()| true),
        (Type::Bool | Type::Int, _) => Ok(false),
        (_, Payload::Bytes(bytes)) => fits_wrapper(element, bytes),
        _ => Ok(false),
    }
}

fn fits_wrapper(element: Type, bytes: &[u8]) -> Result<bool, Fault> {
    let mut records = Records(bytes);
    while let Some(Record { number, payload }) = records.next()? {
        match (element, number, payload) {
            (Type::Time(_) | Type::IntOrString, 1 | 2, Payload::Varint(_))
            | (Type::IntOrString, 3, Payload::Bytes(_))
            | (Type::Quantity | Type::Json | Type::Strings, 1, Payload::Bytes(_)) => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
}

fn fits_entry(element: Type, bytes: &[u8]) -> Result<bool, Fault> {
    let mut records = Records(bytes);
    while let Some(Record { number, payload }) = records.next()? {
        match (number, payload) {
            (1, Payload::Bytes(_)) => {}
            (2, _) if fits(element, payload)? => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
}
