//! A small server on loopback whose answers to getData can be spoiled.

use std::collections::BTreeMap;
use std::io::{BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use crate::jute::take;
use crate::jute::{Jute, Trailing, write_list, write_sized};
use crate::proto::client::{
    ConnectResponse, DataResponse, NodeWrite, ReadRequest, ReplyHeader, RequestHeader,
};
use crate::proto::multi::{Multi, MultiHeader};
use crate::proto::{ErrorCode, Stat, Zxid, op, path};

/// Changes the payload of a reply. An empty one is not sent.
pub type Spoil = fn(&mut State, &mut Vec<u8>);

#[derive(Default)]
pub struct State {
    pub nodes: BTreeMap<Vec<u8>, Vec<u8>>,
    /// How many requests came with each opcode.
    pub requests: BTreeMap<i32, u64>,
}

pub struct Mock {
    pub address: SocketAddr,
    pub state: Arc<Mutex<State>>,
}

impl Mock {
    pub fn start(spoil: Spoil) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let state = Arc::clone(&mock.state);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = Arc::clone(&state);
                thread::spawn(move || serve(&stream, &state, spoil));
            }
        });
        mock
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>, spoil: Spoil) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    let mut read_frame = || {
        let mut length = [0; 4];
        reader.read_exact(&mut length)?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        reader.read_exact(&mut frame).map(|()| frame)
    };
    read_frame()?;
    let mut payload = ConnectResponse {
        protocol_version: 0,
        timeout_ms: 300,
        session: 1,
        password: &[0; 16],
        read_only: Trailing(None),
    }
    .to_bytes();
    loop {
        if !payload.is_empty() {
            let mut frame = Vec::new();
            write_sized(&mut frame, |out| out.extend(&payload));
            stream.write_all(&frame)?;
        }
        let frame = read_frame()?;
        let (request, RequestHeader { xid, op }) = RequestHeader::parse(&frame).unwrap();
        let mut state = state.lock();
        *state.requests.entry(op).or_default() += 1;
        let mut body = Vec::new();
        let error = state.answer(op, request, &mut body).err().unwrap_or(ErrorCode::OK);
        payload = [ReplyHeader { xid, zxid: Zxid::ZERO, error }.to_bytes(), body].concat();
        if op == op::GET_DATA {
            spoil(&mut state, &mut payload);
        }
    }
}

fn stat(data: &[u8]) -> Stat {
    Stat { data_length: data.len() as i32, ..Stat::decode(&[0; 100]).unwrap() }
}

impl State {
    fn answer(&mut self, op: i32, mut request: &[u8], out: &mut Vec<u8>) -> Result<(), ErrorCode> {
        match op {
            op::PING | op::CLOSE_SESSION => {}
            op::SYNC => out.extend(request),
            op::GET_DATA => {
                let read: ReadRequest = take(&mut request)?;
                let data = self.nodes.get(read.path.unwrap()).ok_or(ErrorCode::NO_NODE)?;
                DataResponse { data: Some(data), stat: stat(data) }.write(out);
            }
            op::GET_CHILDREN => {
                write_list(out, self.children(ReadRequest::decode(request)?.path.unwrap()));
            }
            op::MULTI => {
                for write in Multi::decode(request)?.writes {
                    MultiHeader::of(op::SET_DATA).write(out);
                    self.write(write, out)?;
                }
                MultiHeader::END.write(out);
            }
            _ => self.write(NodeWrite::parse(op, request).unwrap().1, out)?,
        }
        Ok(())
    }

    fn children<'a>(&'a self, parent: &[u8]) -> impl Iterator<Item = &'a [u8]> {
        let paths = self.nodes.range(parent.to_vec()..).skip(1);
        let split = paths.filter_map(|(node, _)| path::split(node));
        split.take_while(move |(above, _)| *above == parent).map(|(_, name)| name)
    }

    fn write(&mut self, write: NodeWrite, out: &mut Vec<u8>) -> Result<(), ErrorCode> {
        match write {
            NodeWrite::Create(create) => {
                let path = create.request.path.unwrap();
                if self.nodes.contains_key(path) {
                    return Err(ErrorCode::NODE_EXISTS);
                }
                self.nodes.insert(path.to_vec(), create.request.data.unwrap().to_vec());
                path.write(out);
            }
            NodeWrite::SetData(set) => {
                let data = self.nodes.get_mut(set.path.unwrap()).ok_or(ErrorCode::NO_NODE)?;
                *data = set.data.unwrap().to_vec();
                stat(data).write(out);
            }
            NodeWrite::Delete(delete) => {
                let path = delete.path.unwrap();
                if self.children(path).next().is_some() {
                    return Err(ErrorCode::NOT_EMPTY);
                }
                self.nodes.remove(path).ok_or(ErrorCode::NO_NODE)?;
            }
            NodeWrite::SetAcl(_) | NodeWrite::Check(_) => return Err(ErrorCode::UNIMPLEMENTED),
        }
        Ok(())
    }
}
