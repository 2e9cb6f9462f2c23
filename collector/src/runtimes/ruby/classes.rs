//! The names of classes and modules.

use super::layout::ClassNames;
use super::objects::{CLASS, Heap, MODULE, Object, is_object};
use super::symbols::Symbols;
use crate::runtimes::fields::Fields;

/// Ruby would give its address.
const ANONYMOUS: &str = "<anonymous>";
const MOST_VARIABLES: u64 = 1024;
/// In 3.2: where the VM has its list of shapes, and the fields of a shape.
const SHAPE_LIST: u64 = 376;
const SHAPE_BYTES: usize = 32;
const ROOT_SHAPE: u8 = 0;
const VARIABLE_SHAPE: u8 = 1;

pub struct Classes<'a> {
    pub heap: &'a Heap<'a>,
    pub symbols: &'a mut Symbols,
    /// The address of the pointer to the VM, where that is exported.
    pub vm: Option<u64>,
}

#[derive(Clone, Copy)]
enum Field {
    Name,
    Attached,
}

impl Classes<'_> {
    /// What comes before the name of one of its methods: `Shop::Cart#`, or `Shop::Cart.` for a singleton class.
    pub fn prefix(&mut self, class: u64) -> Option<String> {
        let class = self.heap.object(class).filter(is_class)?;
        if class.kind() != CLASS || class.flags & self.heap.layout.singleton == 0 {
            return Some(self.name(&class)? + "#");
        }
        let attached = self.heap.in_field(self.field(&class, Field::Attached)??)?;
        self.heap.check_again(class.address, CLASS)?;
        Some(if is_class(&attached) { self.name(&attached)? + "." } else { "<object>.".into() })
    }

    fn name(&mut self, class: &Object) -> Option<String> {
        let Some(field) = self.field(class, Field::Name)? else { return Some(ANONYMOUS.into()) };
        let name = self.heap.text(&self.heap.in_field(field)?)?;
        self.heap.check_again(class.address, class.kind())?;
        // That of a class within an anonymous one holds an address, and a temporary one may be anything.
        let is_constant = |name: &str| {
            name.starts_with(char::is_uppercase)
                && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_' || !it.is_ascii())
        };
        Some(if name.split("::").all(is_constant) { name } else { ANONYMOUS.into() })
    }

    /// Its address. The inner `None` is for a class that does not have it.
    fn field(&mut self, class: &Object, field: Field) -> Option<Option<u64>> {
        let variable = match field {
            Field::Name => "__classpath__",
            Field::Attached => "__attached__",
        };
        match (self.heap.layout.class_names, field) {
            (ClassNames::InTable, _) => self.in_table(class, variable),
            (ClassNames::ByShape, _) => self.by_shape(class, variable),
            (ClassNames::InFields { name: offset, .. }, Field::Name)
            | (ClassNames::InFields { attached: offset, .. }, Field::Attached) => Some(
                class
                    .address
                    .checked_add(offset)
                    .filter(|_| class.start.u64_at(offset).is_some_and(is_object)),
            ),
        }
    }

    fn in_table(&mut self, class: &Object, variable: &str) -> Option<Option<u64>> {
        let memory = self.heap.memory;
        let table = memory.word(class.start.u64_at(24)?.checked_add(8)?)?;
        if table == 0 {
            return Some(None);
        }
        let table = memory.array::<56>(table)?;
        let (start, end, entries) = (table.u64_at(32)?, table.u64_at(40)?, table.u64_at(48)?);
        for index in (start..end).take(MOST_VARIABLES as usize) {
            // A hash, a key and a value. One that was deleted has a hash of all ones.
            let address = entries.checked_add(index.checked_mul(24)?)?;
            let entry = memory.array::<16>(address)?;
            if entry.u64_at(0)? != u64::MAX && self.is_named(entry.u64_at(8)?, variable)? {
                return Some(address.checked_add(16));
            }
        }
        (end.checked_sub(start)? <= MOST_VARIABLES).then_some(None)
    }

    /// A shape adds one variable to its parent.
    fn by_shape(&mut self, class: &Object, variable: &str) -> Option<Option<u64>> {
        let memory = self.heap.memory;
        // The root shape is the first in the list, and the VM's next field points to it.
        let pointers = memory.array::<16>(memory.word(self.vm?)?.checked_add(SHAPE_LIST)?)?;
        let shapes = pointers.u64_at(0).filter(|&list| Some(list) == pointers.u64_at(8))?;
        let mut id = class.flags >> 32;
        for _ in 0..MOST_VARIABLES {
            let shape = memory.array::<SHAPE_BYTES>(shapes.checked_add(id * SHAPE_BYTES as u64)?)?;
            let (name, count, kind, parent) =
                (shape.u64_at(8)?, shape.u32_at(16)?, shape[24], shape.u32_at(28)?);
            if kind == VARIABLE_SHAPE && self.is_named(name, variable)? {
                return Some(class.start.u64_at(32)?.checked_add(8 * u64::from(count.checked_sub(1)?)));
            }
            if kind == ROOT_SHAPE || parent == u32::MAX {
                return Some(None);
            }
            id = parent.into();
        }
        None
    }

    /// Some internal IDs have no name, and the lowest bits say which those are.
    fn is_named(&mut self, id: u64, name: &str) -> Option<bool> {
        let is_internal = id & 0xe == 0xe;
        Some(!is_internal && &*self.symbols.name(self.heap, id)? == name)
    }
}

fn is_class(object: &Object) -> bool {
    matches!(object.kind(), CLASS | MODULE)
}
