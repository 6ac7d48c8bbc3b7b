//! Where the nodes and bytes of a tree are.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use super::output::counted;
use super::record::Field;
use crate::tree::{Database, NodeRef};

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    whole: Row,
    ephemerals: u64,
    /// In the whole snapshot.
    sessions: usize,
    largest_subtrees: Vec<Row>,
    most_nodes: Vec<Row>,
    most_children: Vec<Row>,
    largest_nodes: Vec<Row>,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Row {
    path: String,
    /// In the subtree, which includes the node itself.
    nodes: u64,
    /// The data of the subtree.
    bytes: u64,
    children: u64,
    own_bytes: u64,
}

/// The rows that measure most, and at least 1. Among equals, the first paths.
struct Ranking {
    measure: fn(&Row) -> u64,
    rows: BTreeSet<(Reverse<u64>, Row)>,
}

impl Ranking {
    fn offer(&mut self, row: &Row, room: usize) {
        let rank = Reverse((self.measure)(row));
        let beats_last = || self.rows.last().is_some_and(|last| (rank, row) < (last.0, &last.1));
        if rank.0 > 0 && (self.rows.len() < room || beats_last()) {
            self.rows.insert((rank, row.clone()));
            if self.rows.len() > room {
                self.rows.pop_last();
            }
        }
    }
}

impl Summary {
    /// Ranks the nodes up to `depth` levels below `path`, and counts all. None if it has no node.
    pub fn new(database: &Database, path: &[u8], depth: usize, room: usize) -> Option<Self> {
        let measures: [fn(&Row) -> u64; 4] = [
            |row| if row.children > 0 { row.bytes } else { 0 },
            |row| row.nodes - 1,
            |row| row.children,
            |row| row.own_bytes,
        ];
        let mut rankings = measures.map(|measure| Ranking { measure, rows: BTreeSet::new() });
        let mut ephemerals = 0;
        let mut enter = |path: Vec<u8>| {
            let node: NodeRef = database.tree.get(&path)?;
            ephemerals += u64::from(node.stat().ephemeral_owner != 0);
            let (bytes, children) = (node.data_length() as u64, node.child_count() as u64);
            let name = String::from_utf8_lossy(&path).into_owned();
            let row = Row { path: name, nodes: 1, bytes, children, own_bytes: bytes };
            Some((row, path, node.child_names()))
        };
        // A tree can be deeper than a call stack.
        let mut open = vec![enter(path.to_vec())?];
        let whole = loop {
            let (_, path, names) = open.last_mut()?;
            if let Some(name) = names.next() {
                let child = [path.strip_suffix(b"/").unwrap_or(path), b"/", name].concat();
                open.push(enter(child)?);
                continue;
            }
            let (row, ..) = open.pop()?;
            if open.len() <= depth {
                rankings.iter_mut().for_each(|ranking| ranking.offer(&row, room));
            }
            let Some((parent, ..)) = open.last_mut() else { break row };
            (parent.nodes, parent.bytes) = (parent.nodes + row.nodes, parent.bytes + row.bytes);
        };
        let [largest_subtrees, most_nodes, most_children, largest_nodes] =
            rankings.map(|ranking| ranking.rows.into_iter().map(|(_, row)| row).collect());
        let sessions = database.sessions.len();
        Some(Self {
            whole,
            ephemerals,
            sessions,
            largest_subtrees,
            most_nodes,
            most_children,
            largest_nodes,
        })
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { whole: Row { path, nodes, bytes, .. }, ephemerals, sessions, .. } = self;
        write!(
            f,
            "{} has {} ({ephemerals} ephemeral) with {} of data. The snapshot has {}.",
            Field::Text(path.as_bytes()),
            counted(nodes, "node"),
            counted(bytes, "byte"),
            counted(sessions, "session")
        )?;
        let tables = [
            ("Subtrees with most data", &self.largest_subtrees),
            ("Subtrees with most nodes", &self.most_nodes),
            ("Nodes with most children", &self.most_children),
            ("Nodes with most data", &self.largest_nodes),
        ];
        for (title, rows) in tables.iter().filter(|(_, rows)| !rows.is_empty()) {
            write!(f, "\n\n{title}\n       bytes     nodes  children  own bytes  path")?;
            for Row { path, nodes, bytes, children, own_bytes } in *rows {
                let path = Field::Text(path.as_bytes());
                write!(f, "\n{bytes:>12} {nodes:>9} {children:>9} {own_bytes:>10}  {path}")?;
            }
        }
        Ok(())
    }
}
