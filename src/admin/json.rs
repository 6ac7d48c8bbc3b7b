//! JSON laid out as ZooKeeper lays it out, since probes search it for lines such as `"error" : null`.

use std::io::{Result, Write};

use serde::Serialize;
use serde_json::ser::Formatter;
use serde_json::{Serializer, Value};

pub fn to_text(value: &Value) -> Vec<u8> {
    let mut serializer = Serializer::with_formatter(Vec::new(), Layout::default());
    value.serialize(&mut serializer).expect("a value is valid JSON");
    serializer.into_inner()
}

#[derive(Default)]
struct Layout {
    depth: usize,
    has_fields: bool,
}

impl Formatter for Layout {
    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, is_first: bool) -> Result<()> {
        out.write_all(if is_first { b" " } else { b", " })
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> Result<()> {
        out.write_all(b" ]")
    }

    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> Result<()> {
        (self.depth, self.has_fields) = (self.depth + 1, false);
        out.write_all(b"{")
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, is_first: bool) -> Result<()> {
        write!(out, "{}\n{:2$}", if is_first { "" } else { "," }, "", 2 * self.depth)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> Result<()> {
        out.write_all(b" : ")
    }

    fn end_object_value<W: ?Sized + Write>(&mut self, _: &mut W) -> Result<()> {
        self.has_fields = true;
        Ok(())
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> Result<()> {
        self.depth -= 1;
        if self.has_fields {
            write!(out, "\n{:1$}}}", "", 2 * self.depth)
        } else {
            out.write_all(b" }")
        }
    }
}
