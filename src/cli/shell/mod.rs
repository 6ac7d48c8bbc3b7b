//! `rookery cli`: zkCli's commands, output and exit codes. `docs/cli.md` lists the differences.

mod acl;
mod arguments;
mod completion;
mod console;
mod failure;
mod interpreter;
mod launch;
mod membership;
mod nodes;
mod prompt;
mod quota;
mod render;
mod subtree;
mod verbs;
mod watches;
mod words;

use std::io::{self, BufRead, IsTerminal};
use std::process::ExitCode;

use anyhow::Context;

use self::console::Console;
use self::interpreter::Shell;
use self::launch::Launch;
use super::fail;

const BAD_INVOCATION: u8 = 2;

#[derive(clap::Args)]
#[command(after_help = launch::HELP, override_usage = "rookery cli [FLAG]... [COMMAND [ARGUMENT]...]")]
pub struct Options {
    /// Flags, then one command. Without a command, it reads commands from standard input
    #[arg(value_name = "WORD", trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<String>,
}

pub fn run(Options { words }: Options) -> anyhow::Result<ExitCode> {
    let loaded = Launch::parse(words).and_then(|launch| Ok((launch.client.load()?, launch)));
    let (dialler, launch) = match loaded {
        Ok(loaded) => loaded,
        Err(error) => return Ok(fail(error, BAD_INVOCATION)),
    };
    // The session has a thread of its own, so that it stays alive while this one waits on the user.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let console = Console::start();
    let mut shell = Shell::new(runtime.handle().clone(), dialler, launch.clone(), console.clone());
    let outcome = converse(&mut shell, &launch);
    let status = shell.finish();
    runtime.shutdown_background();
    console.finish().context("cannot write the output")?;
    outcome.map(|()| ExitCode::from(status))
}

fn converse(shell: &mut Shell, launch: &Launch) -> anyhow::Result<()> {
    shell.console.out(format_args!("Connecting to {}", launch.server));
    if let Some(verb) = launch.command.first() {
        if launch.waits || verbs::needs_server(verb) {
            shell.connect(&launch.server)?;
        }
        shell.run_words(&launch.command);
        return Ok(());
    }

    let is_typed = io::stdin().is_terminal();
    if launch.waits {
        shell.connect(&launch.server)?;
    }
    shell.console.out("Welcome to ZooKeeper!");
    if !is_typed {
        // Scripts count on the lines before their first result.
        shell.console.out("JLine support is disabled");
    }
    if !launch.waits {
        shell.connect(&launch.server)?;
    }
    if is_typed {
        return prompt::run(shell);
    }
    for line in io::stdin().lock().split(b'\n') {
        let line = line.context("cannot read the commands")?;
        shell.run_line(String::from_utf8_lossy(&line).trim_end_matches('\r'));
        if shell.has_quit {
            break;
        }
    }
    Ok(())
}
