//! Reference counts. Only `incref` and `decref` change one, and prebuilt objects have none.

use super::error::Fault;
use super::heap::{Datum, Heap, Life};

impl Heap<'_> {
    pub(super) fn retain(&mut self, reference: Datum) -> Result<(), Fault> {
        let Some(object) = reference.object() else { return Ok(()) };
        match &mut self.data_mut(object).life {
            Life::Counted(count) => *count += 1,
            Life::Ended => return Err(Fault::UseAfterRelease),
            Life::Collected | Life::Unmanaged => {}
        }
        Ok(())
    }

    /// Takes one off the count, and at zero releases what is declared as counted in the object.
    pub(super) fn release(&mut self, reference: Datum) -> Result<(), Fault> {
        let types = &self.module.types;
        let mut pending = vec![reference];
        while let Some(reference) = pending.pop() {
            let Some(object) = reference.object() else { continue };
            match &mut self.data_mut(object).life {
                Life::Counted(1) => {
                    let mut ended = self.end(object);
                    if let Some(generator) = &mut ended.generator {
                        pending.extend(generator.give_up());
                    }
                    let owned = ended.written().filter(|&(index, _)| {
                        let field = types.fields(ended.ty).get(index as usize);
                        let storage =
                            field.map(|&field| types[field].storage).or(types.element(ended.ty));
                        storage.is_some_and(|storage| types.is_counted(storage.ty))
                    });
                    pending.extend(owned.map(|(_, cell)| cell));
                }
                Life::Counted(count) => *count -= 1,
                Life::Ended => return Err(Fault::DoubleRelease),
                Life::Collected | Life::Unmanaged => {}
            }
        }
        Ok(())
    }
}
