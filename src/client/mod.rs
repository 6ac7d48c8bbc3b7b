//! A client of any server that speaks ZooKeeper's protocol.
//!
//! [`Options`] load into a [`Dialler`], which opens streams and [`Session`]s. A session is a handle
//! to a task that pings, reconnects, logs in again and restores watches.

mod dial;
mod driver;
mod error;
mod link;
mod requests;
mod session;
mod target;
mod watches;
pub(crate) mod wire;

pub use dial::{Dialler, Options};
pub use error::Error;
pub use requests::{Acl, NewNode, Node, Reconfiguration};
pub use session::{Event, Pending, Session, SessionOptions, State};
pub use target::{Target, check_path};
pub use watches::{Change, WatchKind};
