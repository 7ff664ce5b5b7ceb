//! Collects the paths that a module's code mentions, without resolving them.

use std::collections::BTreeSet;

use proc_macro2::{Ident, Spacing, TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, Meta, UseTree, Visibility};

/// A path as it is written, such as `super::store::Table`.
#[derive(Clone)]
pub struct WrittenPath {
    pub segments: Vec<String>,
    pub line: usize,
}

/// One leaf of a `use` tree.
pub struct Import {
    pub path: WrittenPath,
    /// The name that the import brings into scope, or `None` for a glob.
    pub name: Option<String>,
    pub is_reexport: bool,
}

/// The imports and other paths of one module. A `use` inside a function counts as one of the module.
#[derive(Default)]
pub struct Paths {
    pub imports: Vec<Import>,
    pub in_code: Vec<WrittenPath>,
    /// The variables of the item being visited, which hide imports of the same name.
    variables: BTreeSet<String>,
}

impl Paths {
    fn add_use_tree(&mut self, tree: &UseTree, prefix: &[String], is_reexport: bool) {
        let with_prefix = |ident: &Ident| {
            let mut segments = prefix.to_vec();
            if ident != "self" || prefix.is_empty() {
                segments.push(ident.to_string());
            }
            WrittenPath {
                segments,
                line: ident.span().start().line,
            }
        };
        match tree {
            UseTree::Path(branch) => self.add_use_tree(
                &branch.tree,
                &with_prefix(&branch.ident).segments,
                is_reexport,
            ),
            UseTree::Group(group) => group
                .items
                .iter()
                .for_each(|tree| self.add_use_tree(tree, prefix, is_reexport)),
            UseTree::Name(leaf) => {
                let path = with_prefix(&leaf.ident);
                self.imports.push(Import {
                    name: path.segments.last().cloned(),
                    path,
                    is_reexport,
                });
            }
            UseTree::Rename(leaf) => {
                let name = Some(leaf.rename.to_string());
                self.imports.push(Import {
                    path: with_prefix(&leaf.ident),
                    name,
                    is_reexport,
                });
            }
            UseTree::Glob(glob) => {
                let path = WrittenPath {
                    segments: prefix.to_vec(),
                    line: glob.star_token.spans[0].start().line,
                };
                self.imports.push(Import {
                    path,
                    name: None,
                    is_reexport,
                });
            }
        }
    }

    fn add_path(&mut self, segments: Vec<String>, line: usize) {
        let is_variable = matches!(&segments[..], [name] if self.variables.contains(name));
        if !is_variable {
            self.in_code.push(WrittenPath { segments, line });
        }
    }

    /// Finds the paths in the arguments of a macro or an attribute, which `syn` leaves unparsed.
    fn add_tokens(&mut self, stream: TokenStream) {
        let tokens: Vec<TokenTree> = stream.into_iter().collect();
        let mut remaining = &tokens[..];
        while let [token, rest @ ..] = remaining {
            remaining = rest;
            match token {
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                TokenTree::Punct(dot) if dot.as_char() == '.' => match remaining {
                    // The name after a single dot is a field or a method. Two dots make a range.
                    [TokenTree::Ident(_), rest @ ..] => remaining = rest,
                    [TokenTree::Punct(second), rest @ ..] if second.as_char() == '.' => {
                        remaining = rest
                    }
                    _ => {}
                },
                TokenTree::Ident(first) => {
                    let mut segments = vec![first.to_string()];
                    while let [
                        TokenTree::Punct(colon),
                        TokenTree::Punct(_),
                        TokenTree::Ident(next),
                        rest @ ..,
                    ] = remaining
                        && colon.as_char() == ':'
                        && colon.spacing() == Spacing::Joint
                    {
                        segments.push(next.to_string());
                        remaining = rest;
                    }
                    self.add_path(segments, first.span().start().line);
                }
                _ => {}
            }
        }
    }

    /// Finds paths that an attribute gives as strings, such as `#[serde(with = "crate::text")]`.
    fn add_quoted_paths(&mut self, stream: TokenStream) {
        for token in stream {
            let text = token.to_string();
            if matches!(token, TokenTree::Literal(_)) && text.contains("::") {
                let segments = text
                    .trim_matches('"')
                    .split("::")
                    .map(String::from)
                    .collect();
                self.add_path(segments, token.span().start().line);
            }
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item(&mut self, item: &Item) {
        if !is_test_only(item) {
            let outer_variables = std::mem::take(&mut self.variables);
            visit::visit_item(self, item);
            self.variables = outer_variables;
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use_tree(&item.tree, &[], !matches!(item.vis, Visibility::Inherited));
    }

    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.variables.insert(pattern.ident.to_string());
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments = path
            .segments
            .iter()
            .map(|segment| segment.ident.to_string())
            .collect();
        self.add_path(segments, path.segments[0].ident.span().start().line);
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_tokens(call.tokens.clone());
    }

    fn visit_attribute(&mut self, attribute: &Attribute) {
        if let Meta::List(list) = &attribute.meta {
            let mut found = Self::default();
            found.add_tokens(list.tokens.clone());
            found.add_quoted_paths(list.tokens.clone());
            // A single lowercase word in an attribute is the name of an option.
            let is_option = |path: &WrittenPath| matches!(&path.segments[..], [word] if word.starts_with(char::is_lowercase));
            self.in_code
                .extend(found.in_code.into_iter().filter(|path| !is_option(path)));
        }
    }
}

/// Whether the item is marked `#[cfg(test)]`.
pub fn is_test_only(item: &Item) -> bool {
    let attributes = match item {
        Item::Fn(item) => &item.attrs,
        Item::Impl(item) => &item.attrs,
        Item::Mod(item) => &item.attrs,
        Item::Use(item) => &item.attrs,
        _ => return false,
    };
    attributes.iter().any(|attribute| {
        matches!(&attribute.meta, Meta::List(list) if list.path.is_ident("cfg") && list.tokens.to_string() == "test")
    })
}
