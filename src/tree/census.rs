//! Finding the largest subtrees, in slices between which the tree may change.

use hashbrown::HashMap;

use super::Tree;
use super::nodes::{NodeId, ROOT_ID};

pub struct Subtree {
    pub path: Vec<u8>,
    pub nodes: u64,
    /// Of names and data.
    pub bytes: u64,
}

/// Counts below each node of the first two levels.
#[derive(Default)]
pub struct Census {
    next: NodeId,
    sizes: HashMap<NodeId, (u64, u64)>,
    line: Vec<NodeId>,
}

impl Census {
    /// Tells whether all nodes have been counted.
    pub fn advance(&mut self, tree: &Tree, mut steps: usize) -> bool {
        while steps > 0 && self.next < tree.nodes.slots() {
            let id = self.next;
            self.next += 1;
            self.line.clear();
            if tree.nodes.is_live(id) {
                let line = std::iter::successors(Some(id), |&id| Some(tree.nodes.get(id).parent));
                self.line.extend(line.take_while(|&id| id != ROOT_ID));
            }
            // A leaf gets no entry, or a million children would need a million.
            for &top in self.line.iter().rev().take(2) {
                if top != id || tree.node(id).child_count() > 0 {
                    let (nodes, bytes) = self.sizes.entry(top).or_default();
                    let name = tree.nodes.get(id).blob.name();
                    *nodes += 1;
                    *bytes += (name.len() + tree.node(id).data_length()) as u64;
                }
            }
            steps = steps.saturating_sub(1 + self.line.len());
        }
        self.next >= tree.nodes.slots()
    }

    /// Needs no tree, so that sorting holds no lock.
    pub fn keep_largest(&mut self, count: usize) {
        let mut sizes: Vec<_> = self.sizes.drain().collect();
        sizes.sort_unstable_by_key(|&(_, (_, bytes))| std::cmp::Reverse(bytes));
        self.sizes = sizes.into_iter().take(count).collect();
    }

    pub fn subtrees(&self, tree: &Tree) -> Vec<Subtree> {
        let live = self.sizes.iter().filter(|&(&id, _)| tree.nodes.is_live(id));
        let mut subtrees: Vec<_> = live
            .map(|(&id, &(nodes, bytes))| Subtree { path: tree.node(id).path(), nodes, bytes })
            .collect();
        subtrees.sort_by(|a, b| (b.bytes, &a.path).cmp(&(a.bytes, &b.path)));
        subtrees
    }
}
