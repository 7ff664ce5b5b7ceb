//! Resolves a written path to the module that defines the item, through any imports and re-exports.

use crate::modules::{ModuleId, ModuleTree, ROOT};

/// What a path names.
#[derive(Clone, Copy)]
pub enum Target {
    Module(ModuleId),
    /// An item that this module defines.
    ItemOf(ModuleId),
    /// Something from another crate, or a name that only has a meaning inside a function.
    Elsewhere,
}

/// A module and a function may share a name. This says which of the two a path segment means.
#[derive(Clone, Copy, PartialEq)]
pub enum Prefer {
    Module,
    Item,
}

/// Resolves paths within one crate.
pub struct Resolver<'a> {
    tree: &'a ModuleTree,
    /// The look-ups under way. Globs may import each other, so a look-up can lead back to itself.
    pending: Vec<(ModuleId, &'a str)>,
}

impl<'a> Resolver<'a> {
    pub fn new(tree: &'a ModuleTree) -> Self {
        Self {
            tree,
            pending: Vec::new(),
        }
    }

    /// Resolves a path that is written in the module `from`. `last` applies to the path's last segment.
    pub fn resolve(&mut self, from: ModuleId, segments: &'a [String], last: Prefer) -> Target {
        let mut current = from;
        for (position, segment) in segments.iter().enumerate() {
            let prefer = if position + 1 == segments.len() {
                last
            } else {
                Prefer::Module
            };
            let target = match segment.as_str() {
                "crate" => Some(Target::Module(ROOT)),
                "self" => Some(Target::Module(current)),
                "super" => self.tree.modules[current].parent.map(Target::Module),
                name => self.look_up(current, name, prefer),
            };
            match target {
                Some(Target::Module(module)) => current = module,
                Some(target) => return target,
                None if position == 0 => return Target::Elsewhere,
                // The code compiles, so a macro in this module must define the name.
                None => return Target::ItemOf(current),
            }
        }
        Target::Module(current)
    }

    fn look_up(&mut self, module: ModuleId, name: &'a str, prefer: Prefer) -> Option<Target> {
        let child = self.tree.modules[module]
            .children
            .get(name)
            .copied()
            .map(Target::Module);
        if child.is_some() && prefer == Prefer::Module {
            return child;
        }
        if self.tree.modules[module].items.contains(name) {
            return Some(Target::ItemOf(module));
        }
        if module == ROOT
            && let Some(&definer) = self.tree.exported_macros.get(name)
        {
            return Some(Target::ItemOf(definer));
        }
        if self.pending.contains(&(module, name)) {
            return child;
        }
        self.pending.push((module, name));
        let target = self
            .look_in_imports(module, name, prefer)
            .or(child)
            .or_else(|| self.look_in_globs(module, name, prefer));
        self.pending.pop();
        target
    }

    fn look_in_imports(&mut self, module: ModuleId, name: &str, prefer: Prefer) -> Option<Target> {
        let imports = &self.tree.modules[module].paths.imports;
        let import = imports
            .iter()
            .find(|import| import.name.as_deref() == Some(name))?;
        Some(self.resolve(module, &import.path.segments, prefer))
    }

    fn look_in_globs(&mut self, module: ModuleId, name: &'a str, prefer: Prefer) -> Option<Target> {
        let imports = &self.tree.modules[module].paths.imports;
        imports
            .iter()
            .filter(|import| import.name.is_none())
            .find_map(
                |glob| match self.resolve(module, &glob.path.segments, Prefer::Module) {
                    Target::Module(source) => self.look_up(source, name, prefer),
                    Target::ItemOf(_) | Target::Elsewhere => None,
                },
            )
    }
}
