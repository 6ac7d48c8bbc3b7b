//! Reads commands at a terminal, with a history that lasts between runs.

use std::io::ErrorKind;
use std::path::PathBuf;

use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};

use super::completion::Completion;
use super::interpreter::Shell;
use super::words;

const HISTORY_LINES: usize = 1000;

pub fn run(shell: &mut Shell) -> anyhow::Result<()> {
    let config = Config::builder()
        .max_history_size(HISTORY_LINES)?
        .history_ignore_space(true)
        .completion_type(CompletionType::List);
    let mut editor: Editor<Completion, FileHistory> = Editor::with_config(config.build())?;
    // There is none on a dumb terminal, or when the output goes elsewhere.
    if let Ok(printer) = editor.create_external_printer() {
        shell.console.share_with_prompt(printer);
    }
    let mut file = history_file();
    use_history(shell, &mut file, |file| match editor.load_history(file) {
        Err(ReadlineError::Io(error)) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    });
    while !shell.has_quit {
        editor.set_helper(Some(Completion(shell.live_session().cloned())));
        let typed = match editor.readline(&shell.prompt()) {
            Ok(typed) => typed,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(error.into()),
        };
        // Pasted text may hold several.
        for line in typed.lines() {
            if shell.has_quit {
                break;
            }
            if !words::is_secret(line) && editor.add_history_entry(line)? {
                use_history(shell, &mut file, |file| editor.append_history(file));
            }
            shell.run_line(line);
        }
    }
    Ok(())
}

fn history_file() -> Option<PathBuf> {
    match std::env::var_os("ROOKERY_HISTORY") {
        Some(name) => (!name.is_empty()).then(|| name.into()),
        None => std::env::home_dir().map(|home| home.join(".rookery_history")),
    }
}

/// After a failure, the shell goes on without the file.
fn use_history(
    shell: &Shell,
    file: &mut Option<PathBuf>,
    act: impl FnOnce(&PathBuf) -> rustyline::Result<()>,
) {
    if let Some(path) = file
        && let Err(error) = act(path)
    {
        shell
            .console
            .err(format_args!("rookery: no history is kept in {}: {error}", path.display()));
        *file = None;
    }
}
