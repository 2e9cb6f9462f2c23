//! A chunk's description of its own types: a table of strings, then a tree of elements.
//!
//! ```text
//! root → metadata → class {id, name} → field {name, class, constantPool, dimension}
//! ```

use std::rc::Rc;

use hashbrown::HashMap;

use super::input::{Input, damaged};
use crate::formats::FormatError;

/// The JDK's tree has five levels, and a few thousand strings and elements.
const DEEPEST_ELEMENT: usize = 16;
const MOST_ENTRIES: usize = 1 << 20;

pub(super) struct Class {
    pub id: i64,
    pub name: Rc<str>,
    pub layout: Layout,
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// Of so many bytes, unless compressed.
    Integer(usize),
    /// Of so many bytes, always.
    Float(usize),
    Text,
    Fields,
}

pub(super) struct Field {
    pub name: Rc<str>,
    pub class: i64,
    /// If so, it holds a key and not the value.
    pub is_constant: bool,
    pub is_array: bool,
}

/// `input` stands after the event's size and type.
pub(super) fn read_classes(mut input: Input<'_>) -> Result<HashMap<i64, Class>, FormatError> {
    // Its start, duration and id.
    (0..3).try_for_each(|_| input.long().map(drop))?;
    let count = input.length()?;
    if count > MOST_ENTRIES {
        return Err(damaged("its metadata is too large"));
    }
    let strings =
        (0..count).map(|_| Ok(input.text()?.decode().into())).collect::<Result<_, FormatError>>()?;
    let mut reader = Reader { input, strings, elements: 0, classes: HashMap::new() };
    reader.element(0, &mut Vec::new())?;
    Ok(reader.classes)
}

struct Reader<'a> {
    input: Input<'a>,
    strings: Vec<Rc<str>>,
    elements: usize,
    classes: HashMap<i64, Class>,
}

impl Reader<'_> {
    /// A field goes to `parent_fields`, and a class to `classes`.
    fn element(&mut self, depth: usize, parent_fields: &mut Vec<Field>) -> Result<(), FormatError> {
        self.elements += 1;
        if depth > DEEPEST_ELEMENT || self.elements > MOST_ENTRIES {
            return Err(damaged("its metadata is too large"));
        }
        let element = self.string()?;
        let (mut name, mut id, mut is_constant, mut is_array) = (Rc::<str>::default(), None, false, false);
        for _ in 0..self.input.length()? {
            let (key, value) = (self.string()?, self.string()?);
            match (&*element, &*key) {
                (_, "name") => name = value,
                ("class", "id") | ("field", "class") => id = value.get(..20).unwrap_or(&value).parse().ok(),
                (_, "constantPool") => is_constant = &*value == "true",
                (_, "dimension") => is_array = &*value != "0",
                _ => {}
            }
        }
        let mut fields = Vec::new();
        for _ in 0..self.input.length()? {
            self.element(depth + 1, &mut fields)?;
        }
        match (&*element, id) {
            ("class", Some(id)) => {
                drop(self.classes.insert(id, Class { id, layout: layout(&name), name, fields }))
            }
            ("field", Some(class)) => parent_fields.push(Field { name, class, is_constant, is_array }),
            ("class" | "field", None) => return Err(damaged("a type has no id")),
            _ => {}
        }
        Ok(())
    }

    fn string(&mut self) -> Result<Rc<str>, FormatError> {
        let text = usize::try_from(self.input.integer(4)?).ok().and_then(|index| self.strings.get(index));
        text.cloned().ok_or_else(|| damaged("its metadata refers to a string that it does not hold"))
    }
}

fn layout(class_name: &str) -> Layout {
    match class_name {
        "boolean" | "byte" => Layout::Integer(1),
        "char" | "short" => Layout::Integer(2),
        "int" => Layout::Integer(4),
        "long" => Layout::Integer(8),
        "float" => Layout::Float(4),
        "double" => Layout::Float(8),
        "java.lang.String" => Layout::Text,
        _ => Layout::Fields,
    }
}
