//! Reads a pipe on a thread of its own, so that Ctrl-C is seen while the writer is silent.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use ranktally_core::{Error, ErrorKind};

const BLOCK_BYTES: usize = 64 << 10;
const BLOCKS_AHEAD: usize = 64;

pub struct PipeReader {
    blocks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
    is_interrupted: fn() -> bool,
}

impl PipeReader {
    pub fn start(path: &Path, is_interrupted: fn() -> bool) -> io::Result<Self> {
        let (sender, blocks) = sync_channel(BLOCKS_AHEAD);
        let path = PathBuf::from(path);
        std::thread::Builder::new().spawn(move || {
            if let Err(error) = forward(&path, &sender) {
                // If nobody is listening any more, nobody needs to know.
                let _ = sender.send(Err(error));
            }
        })?;
        Ok(Self { blocks, current: Cursor::default(), is_interrupted })
    }
}

/// Opening a named pipe waits for its writer, so that is done here too.
fn forward(path: &Path, sender: &SyncSender<io::Result<Vec<u8>>>) -> io::Result<()> {
    let mut pipe: Box<dyn Read> = match path == Path::new(super::STANDARD_INPUT) {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(path)?),
    };
    let mut buffer = vec![0; BLOCK_BYTES];
    loop {
        let length = match pipe.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            length => length?,
        };
        if length == 0 || sender.send(Ok(buffer[..length].to_vec())).is_err() {
            return Ok(());
        }
    }
}

impl Read for PipeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            match self.blocks.recv_timeout(Duration::from_millis(50)) {
                Ok(block) => self.current = Cursor::new(block?),
                Err(RecvTimeoutError::Disconnected) => return Ok(0),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if (self.is_interrupted)() {
                return Err(io::Error::other(Error::new(ErrorKind::Interrupted, "interrupted")));
            }
        }
        self.current.read(buffer)
    }
}
