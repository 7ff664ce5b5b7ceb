//! Finds modules that import each other in a loop.
//!
//! Each parent module has a graph. Its nodes are the parent's own file and the parent's children, and a child
//! with a folder is one node. Every loop between files shows in the graph of their closest common parent.
//!
//! An import counts against the module that defines the item. `mod` lines and re-exports are not imports.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::modules::{ModuleId, ModuleTree};
use crate::paths::WrittenPath;
use crate::resolve::{Prefer, Resolver, Target};
use crate::sources::Sources;

/// How many imports a report lists for each edge of a loop.
const MAX_IMPORTS_SHOWN: usize = 8;

/// One place where a module uses an item of another module.
struct Dependency<'a> {
    user: ModuleId,
    definer: ModuleId,
    path: &'a WrittenPath,
}

/// The dependencies that form each edge, by the edge's start and end.
type Graph<'a> = BTreeMap<(ModuleId, ModuleId), Vec<Dependency<'a>>>;

/// Describes every loop in every crate.
pub fn find(sources: &Sources) -> Result<Vec<String>> {
    let mut reports = Vec::new();
    for root_file in sources.crate_roots() {
        let tree = ModuleTree::parse(sources, root_file)?;
        for (parent, graph) in graphs_by_parent(&tree) {
            reports.extend(
                loops_in(&graph)
                    .iter()
                    .map(|members| describe(&tree, parent, &graph, members)),
            );
        }
    }
    Ok(reports)
}

fn dependencies(tree: &ModuleTree) -> Vec<Dependency<'_>> {
    let mut resolver = Resolver::new(tree);
    let mut dependencies = Vec::new();
    for (user, module) in tree.modules.iter().enumerate() {
        let imports = module
            .paths
            .imports
            .iter()
            .filter(|import| !import.is_reexport);
        for path in imports
            .clone()
            .map(|import| &import.path)
            .chain(&module.paths.in_code)
        {
            // Naming a module adds no dependency. The paths that go through the module do.
            if let Target::ItemOf(definer) = resolver.resolve(user, &path.segments, Prefer::Item) {
                dependencies.push(Dependency {
                    user,
                    definer,
                    path,
                });
            }
        }
        // A glob can bring in traits, which the code then uses without naming them.
        for glob in imports.filter(|import| import.name.is_none()) {
            if let Target::Module(definer) =
                resolver.resolve(user, &glob.path.segments, Prefer::Module)
            {
                dependencies.push(Dependency {
                    user,
                    definer,
                    path: &glob.path,
                });
            }
        }
    }
    dependencies
}

fn graphs_by_parent(tree: &ModuleTree) -> BTreeMap<ModuleId, Graph<'_>> {
    let mut graphs: BTreeMap<ModuleId, Graph> = BTreeMap::new();
    for dependency in dependencies(tree) {
        let user = tree.ancestry(dependency.user);
        let definer = tree.ancestry(dependency.definer);
        let common_depth = user
            .iter()
            .zip(&definer)
            .take_while(|(left, right)| left == right)
            .count();
        let parent = user[common_depth - 1];
        let start = user.get(common_depth).copied().unwrap_or(parent);
        let end = definer.get(common_depth).copied().unwrap_or(parent);
        if start != end {
            graphs
                .entry(parent)
                .or_default()
                .entry((start, end))
                .or_default()
                .push(dependency);
        }
    }
    graphs
}

/// The largest groups of nodes in which each node leads to all the others.
fn loops_in(graph: &Graph) -> BTreeSet<BTreeSet<ModuleId>> {
    let leads_to = |start, end| reachable_from(graph, start).contains(&end);
    let loop_through = |node| {
        reachable_from(graph, node)
            .into_iter()
            .filter(|&other| leads_to(other, node))
            .collect()
    };
    let nodes: BTreeSet<ModuleId> = graph.keys().map(|&(start, _)| start).collect();
    nodes
        .into_iter()
        .filter(|&node| leads_to(node, node))
        .map(loop_through)
        .collect()
}

fn reachable_from(graph: &Graph, origin: ModuleId) -> BTreeSet<ModuleId> {
    let mut reached = BTreeSet::new();
    let mut to_visit = vec![origin];
    while let Some(node) = to_visit.pop() {
        for &(start, end) in graph.keys() {
            if start == node && reached.insert(end) {
                to_visit.push(end);
            }
        }
    }
    reached
}

fn describe(
    tree: &ModuleTree,
    parent: ModuleId,
    graph: &Graph,
    members: &BTreeSet<ModuleId>,
) -> String {
    let label = |id: ModuleId| {
        let module = &tree.modules[id];
        let has_folder = module
            .children
            .values()
            .any(|&child| tree.modules[child].file != module.file);
        if has_folder && id != parent {
            format!("{}/", module.folder.display())
        } else {
            module.file.display().to_string()
        }
    };
    let labels: Vec<String> = members.iter().copied().map(label).collect();
    let mut lines = vec![format!("import loop: {}", labels.join(", "))];
    for (&(start, end), dependencies) in graph {
        if members.contains(&start) && members.contains(&end) {
            lines.push(format!("  {} -> {}", label(start), label(end)));
            lines.extend(describe_imports(tree, dependencies));
        }
    }
    lines.join("\n")
}

/// Lists the first place where each file mentions each name.
fn describe_imports(tree: &ModuleTree, dependencies: &[Dependency]) -> Vec<String> {
    let mut listed = BTreeSet::new();
    let mut lines = Vec::new();
    for Dependency {
        user,
        definer,
        path,
    } in dependencies
    {
        let was_imported = listed.contains(&(user, definer, path.segments.first()));
        if !was_imported && listed.insert((user, definer, path.segments.last())) {
            let file = tree.modules[*user].file.display();
            lines.push(format!(
                "      {file}:{}: {}",
                path.line,
                path.segments.join("::")
            ));
        }
    }
    if lines.len() > MAX_IMPORTS_SHOWN {
        let hidden = lines.split_off(MAX_IMPORTS_SHOWN);
        lines.push(format!("      and {} more", hidden.len()));
    }
    lines
}
