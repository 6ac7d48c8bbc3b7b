//! Collecting what the server's own code logs while a command runs it.

use std::fmt::Debug;
use std::sync::Arc;

use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

struct Collector(Arc<Mutex<Vec<String>>>);

impl<S: Subscriber> Layer<S> for Collector {
    fn on_event(&self, event: &Event, _: Context<S>) {
        if *event.metadata().level() <= Level::INFO {
            event
                .record(&mut |_: &Field, text: &dyn Debug| self.0.lock().push(format!("{text:?}")));
        }
    }
}

/// Does the work, and adds the lines that it logged on this thread.
pub fn overhear<T>(lines: &mut Vec<String>, work: impl FnOnce() -> T) -> T {
    let heard = Arc::<Mutex<Vec<String>>>::default();
    let subscriber = tracing_subscriber::registry().with(Collector(heard.clone()));
    let outcome = tracing::subscriber::with_default(subscriber, work);
    lines.append(&mut heard.lock());
    outcome
}
