//! The real binary on loopback, and a blocking client for it.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use rookery::jute::Jute;
use rookery::proto::client::ConnectResponse;
use rookery::proto::{SessionId, Zxid};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::requests::{Call, Reply, handshake};

const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn wait_for<T>(what: &str, mut condition: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = condition() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn rookery() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rookery"));
    for variable in
        ["JAVA_OPTS", "EXTRA_ARGS", "SERVER_JVMFLAGS", "JVMFLAGS", "KAFKA_OPTS", "ROOKERY_LOG"]
    {
        command.env_remove(variable);
    }
    command
}

pub struct Server {
    pub address: SocketAddr,
    directory: TempDir,
    flags: Vec<String>,
    process: Option<Child>,
}

impl Server {
    /// Each setting is a line of `zoo.cfg`, or a `-D` flag.
    pub fn new(settings: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let (flags, lines): (Vec<&str>, Vec<&str>) =
            settings.iter().partition(|setting| setting.starts_with("-D"));
        let config = format!(
            "dataDir={}\nclientPortAddress=127.0.0.1\nclientPort=0\ntickTime=2000\nadmin.enableServer=false\n{}\n",
            directory.path().display(),
            lines.join("\n")
        );
        std::fs::write(directory.path().join("zoo.cfg"), config).unwrap();
        Self {
            address: ([127, 0, 0, 1], 0).into(),
            directory,
            flags: flags.into_iter().map(String::from).collect(),
            process: None,
        }
    }

    pub fn started(settings: &[&str]) -> Self {
        let mut server = Self::new(settings);
        server.start();
        server
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn command(&self) -> Command {
        let mut command = rookery();
        command.arg("server").arg(self.path("zoo.cfg")).args(&self.flags);
        command
    }

    pub fn start(&mut self) {
        self.start_with(self.command());
    }

    /// Starts it from a shell that has first run these commands, such as `ulimit`.
    pub fn start_limited(&mut self, limits: &str) {
        let (mut shell, inner) = (Command::new("sh"), self.command());
        shell.args(["-c", &format!("{limits}; exec \"$@\""), "sh"]);
        shell.arg(inner.get_program()).args(inner.get_args());
        self.start_with(shell);
    }

    pub fn start_with(&mut self, mut command: Command) {
        self.process =
            Some(command.stderr(std::fs::File::create(self.path("log")).unwrap()).spawn().unwrap());
        self.address = wait_for("the server to listen", || {
            assert!(self.process.as_mut().unwrap().try_wait().unwrap().is_none(), "{}", self.log());
            self.log().split_once("zkCli.sh -server ")?.1.split_once('\n')?.0.parse().ok()
        });
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.path("log")).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.process.as_ref().unwrap()), signal).unwrap();
    }

    pub fn end(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.wait()
    }

    pub fn wait(&mut self) -> ExitStatus {
        let status =
            wait_for("the server to exit", || self.process.as_mut().unwrap().try_wait().unwrap());
        self.process = None;
        status
    }

    pub fn resident_bytes(&self) -> usize {
        let status = std::fs::read_to_string(format!(
            "/proc/{}/status",
            self.process.as_ref().unwrap().id()
        ))
        .unwrap();
        status
            .split_once("VmHWM:")
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<usize>()
            .unwrap()
            * 1024
    }

    pub fn socket(&self) -> Client {
        let stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).and_then(|()| stream.set_nodelay(true)).unwrap();
        Client { stream, session: 0 }
    }

    /// A session of 0 in the result means that it has expired.
    pub fn resume(&self, session: SessionId, timeout_ms: i32) -> Client {
        let mut client = self.socket();
        client.send(&handshake(session, timeout_ms, Zxid::ZERO, false));
        client.session = ConnectResponse::decode(&client.frame().unwrap()).unwrap().session;
        client
    }

    pub fn connect(&self) -> Client {
        self.resume(0, i32::MAX)
    }

    /// None if the server turns it away.
    pub fn try_connect(&self) -> Option<Client> {
        let mut client = self.socket();
        client.stream.write_all(&handshake(0, i32::MAX, Zxid::ZERO, false)).ok()?;
        client.frame().ok().map(|_| client)
    }

    pub fn word(&self, word: &str) -> String {
        let (mut client, mut answer) = (self.socket(), String::new());
        client.send(word.as_bytes());
        client.stream.read_to_string(&mut answer).unwrap();
        answer
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.process.is_some() {
            self.end(Signal::KILL);
        }
    }
}

pub struct Client {
    pub stream: TcpStream,
    pub session: SessionId,
}

impl Client {
    pub fn send(&mut self, bytes: &[u8]) {
        self.stream.write_all(bytes).unwrap();
    }

    pub fn frame(&mut self) -> io::Result<Vec<u8>> {
        let mut length = [0; 4];
        self.stream.read_exact(&mut length)?;
        let mut payload = vec![0; u32::from_be_bytes(length) as usize];
        self.stream.read_exact(&mut payload).map(|()| payload)
    }

    /// Reads a frame without keeping it, and gives its length.
    pub fn skip_frame(&mut self) -> io::Result<u64> {
        let mut length = [0; 4];
        self.stream.read_exact(&mut length)?;
        let payload = (&self.stream).take(u32::from_be_bytes(length).into());
        io::copy(&mut io::BufReader::with_capacity(1 << 20, payload), &mut io::sink())
    }

    pub fn reply(&mut self) -> Reply {
        Reply::decode(&self.frame().unwrap())
    }

    pub fn call(&mut self, call: &Call) -> Reply {
        self.send(&call.frame(1));
        self.reply()
    }

    #[track_caller]
    pub fn assert_closed(&mut self) {
        let kind = self.frame().expect_err("the connection is open").kind();
        assert!(
            matches!(kind, io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset),
            "{kind}"
        );
    }
}
