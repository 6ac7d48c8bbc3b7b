//! A load generator for any server that speaks ZooKeeper's client protocol.
//!
//! A run makes its nodes under a new root, lets every connection keep a fixed number of requests
//! in flight, checks every reply, and removes the nodes again. It often shares its cores with the
//! server, so a batch of replies costs one read, one clock reading and one write.

mod load;
mod nodes;
mod options;
mod progress;
mod report;
mod request;
mod session;
#[cfg(test)]
mod tests;
mod workload;

use std::io::Write;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use load::Control;
use nodes::Nodes;
pub use options::Options;
use report::Report;
pub use workload::Workload;

/// Runs one workload and prints its figures on standard output.
pub fn run(mut options: Options) -> Result<()> {
    options.open_stores()?;
    let json = options.json;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let report = runtime.block_on(measure_until_interrupted(options))?;
    let text = if json { serde_json::to_string(&report)? } else { report.to_string() };
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

/// The first Ctrl-C ends the load and leaves time to tidy up; the second does not.
async fn measure_until_interrupted(options: Options) -> Result<Report> {
    let control = Arc::new(Control::new(options));
    let interrupted_twice = async {
        tokio::signal::ctrl_c().await?;
        control.stop(anyhow!("interrupted"));
        tokio::signal::ctrl_c().await?;
        bail!("interrupted; {} may be left behind", control.options.root())
    };
    tokio::select! {
        report = measure(&control) => report,
        error = interrupted_twice => error,
    }
}

async fn measure(control: &Arc<Control>) -> Result<Report> {
    let options = &control.options;
    let nodes = Nodes::claim_root(control).await?;
    let measured = async {
        nodes.create().await?;
        Ok(Report::new(options, load::generate(control).await?))
    };
    let measured: Result<Report> = measured.await;
    if options.workload == Workload::Fill {
        return measured;
    }
    match (measured, nodes.remove().await) {
        (measured, Ok(())) => measured,
        (Ok(_), Err(error)) => Err(error.context(format!("cannot remove {}", options.root()))),
        (Err(error), Err(_)) => bail!("{error:#}; {} is left behind", options.root()),
    }
}
