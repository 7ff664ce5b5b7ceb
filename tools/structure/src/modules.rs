//! Builds a crate's module tree by following its `mod` lines.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use syn::visit::Visit;
use syn::{Ident, Item};

use crate::paths::{Paths, is_test_only};
use crate::sources::Sources;

/// An index into [`ModuleTree::modules`].
pub type ModuleId = usize;

pub const ROOT: ModuleId = 0;

/// One module, which either has a file of its own or is written inline in its parent's file.
pub struct Module {
    pub parent: Option<ModuleId>,
    pub file: PathBuf,
    /// The folder that holds the files of the module's children.
    pub folder: PathBuf,
    pub children: BTreeMap<String, ModuleId>,
    /// The names of the items that the module defines, apart from its children.
    pub items: BTreeSet<String>,
    pub paths: Paths,
}

/// The modules of one crate, without those marked `#[cfg(test)]`.
#[derive(Default)]
pub struct ModuleTree {
    pub modules: Vec<Module>,
    /// The module that defines each `#[macro_export]` macro. Paths reach these macros through the crate root.
    pub exported_macros: BTreeMap<String, ModuleId>,
}

impl ModuleTree {
    pub fn parse(sources: &Sources, root_file: &Path) -> Result<Self> {
        let mut tree = Self::default();
        let folder = root_file.parent().context("a crate root has no folder")?;
        let root = tree.add_module(None, root_file.to_owned(), folder.to_owned());
        tree.add_file(sources, root)?;
        Ok(tree)
    }

    /// The modules with files of their own, from the crate root down to the one whose file holds `module`.
    pub fn ancestry(&self, module: ModuleId) -> Vec<ModuleId> {
        let mut ancestry: Vec<ModuleId> =
            std::iter::successors(Some(module), |&id| self.modules[id].parent).collect();
        ancestry.reverse();
        ancestry.dedup_by_key(|id| &self.modules[*id].file);
        ancestry
    }

    fn add_module(&mut self, parent: Option<ModuleId>, file: PathBuf, folder: PathBuf) -> ModuleId {
        let module = Module {
            parent,
            file,
            folder,
            children: BTreeMap::new(),
            items: BTreeSet::new(),
            paths: Paths::default(),
        };
        self.modules.push(module);
        self.modules.len() - 1
    }

    fn add_file(&mut self, sources: &Sources, module: ModuleId) -> Result<()> {
        let file = &self.modules[module].file;
        let syntax = syn::parse_file(&sources.files[file])
            .with_context(|| format!("parsing {}", file.display()))?;
        self.add_items(sources, module, &syntax.items)
    }

    fn add_items(&mut self, sources: &Sources, module: ModuleId, items: &[Item]) -> Result<()> {
        for item in items.iter().filter(|item| !is_test_only(item)) {
            if let Item::Mod(child) = item {
                self.add_child(sources, module, child)?;
                continue;
            }
            self.modules[module].paths.visit_item(item);
            if let Some(name) = defined_name(item) {
                self.modules[module].items.insert(name.to_string());
                if is_exported_macro(item) {
                    self.exported_macros.insert(name.to_string(), module);
                }
            }
        }
        Ok(())
    }

    fn add_child(
        &mut self,
        sources: &Sources,
        parent: ModuleId,
        declaration: &syn::ItemMod,
    ) -> Result<()> {
        let name = declaration.ident.to_string();
        let folder = self.modules[parent]
            .folder
            .join(name.trim_start_matches("r#"));
        let file = match declaration.content {
            Some(_) => self.modules[parent].file.clone(),
            None => [folder.with_extension("rs"), folder.join("mod.rs")]
                .into_iter()
                .find(|file| sources.files.contains_key(file))
                .with_context(|| format!("the module {} has no file", folder.display()))?,
        };
        let child = self.add_module(Some(parent), file, folder);
        self.modules[parent].children.insert(name, child);
        match &declaration.content {
            Some((_, items)) => self.add_items(sources, child, items),
            None => self.add_file(sources, child),
        }
    }
}

fn defined_name(item: &Item) -> Option<&Ident> {
    match item {
        Item::Const(item) => Some(&item.ident),
        Item::Enum(item) => Some(&item.ident),
        Item::Fn(item) => Some(&item.sig.ident),
        Item::Macro(item) => item.ident.as_ref(),
        Item::Static(item) => Some(&item.ident),
        Item::Struct(item) => Some(&item.ident),
        Item::Trait(item) => Some(&item.ident),
        Item::Type(item) => Some(&item.ident),
        Item::Union(item) => Some(&item.ident),
        _ => None,
    }
}

fn is_exported_macro(item: &Item) -> bool {
    matches!(item, Item::Macro(item) if item.attrs.iter().any(|attribute| attribute.path().is_ident("macro_export")))
}
