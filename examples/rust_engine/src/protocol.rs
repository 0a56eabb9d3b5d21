//! Version 1 of the protocol, for an engine that logs and whose numbers are i16.
//! It knows nothing of the game, so another engine can start from a copy.

use std::io::{self, BufRead, Read, Write};

pub type Fault = i16;
pub const NO_FAULT: Fault = 0;
pub const MALFORMED: Fault = -1;

const VERSION: u16 = 1;
const HELLO: u16 = 1;
const BATCH: u16 = 2;
const RECORDS: u16 = 3;

/// The run in progress. Every access to a cell goes into the log.
#[derive(Default)]
pub struct World {
    pub executor: u16,
    pub turn: i64,
    pub seed: i64,
    state: Vec<i16>,
    cells: Vec<i16>,
    values: Vec<i16>,
}

impl World {
    pub fn get(&mut self, cell: usize) -> i32 {
        self.cells.push(cell as i16);
        self.values.push(self.state[cell]);
        self.state[cell].into()
    }

    pub fn set(&mut self, cell: usize, value: i32) {
        self.state[cell] = value.try_into().expect("a cell's value must fit in i16");
        self.cells.push(!(cell as i16));
        self.values.push(self.state[cell]);
    }
}

/// Say hello, then answer batches until stdin ends.
pub fn serve(
    hello: &str,
    cell_count: usize,
    token_width: usize,
    cast: impl Fn(&mut World, &[i32]) -> Fault,
    pass_turn: impl Fn(&mut World),
) -> io::Result<()> {
    let (mut input, mut output) = (io::stdin().lock(), io::stdout().lock());
    write_frame(&mut output, HELLO, 0, hello.as_bytes())?;
    while !input.fill_buf()?.is_empty() {
        let (serial, payload) = read_frame(&mut input)?;
        let batch = Batch::decode(&payload, cell_count, token_width);
        write_frame(&mut output, RECORDS, serial, &batch.run(&cast, &pass_turn))?;
    }
    Ok(())
}

fn read_frame(input: &mut impl Read) -> io::Result<(u32, Vec<u8>)> {
    let mut header = [0; 16];
    input.read_exact(&mut header)?;
    if header[..8] != opening(BATCH) {
        return Err(io::Error::other("expected a BATCH frame of version 1"));
    }
    let numbers = take(&mut &header[8..], 2, u32::from_le_bytes);
    let mut payload = vec![0; numbers[1] as usize];
    input.read_exact(&mut payload)?;
    Ok((numbers[0], payload))
}

fn write_frame(output: &mut impl Write, kind: u16, serial: u32, payload: &[u8]) -> io::Result<()> {
    let mut header = opening(kind);
    put(
        &mut header,
        &[serial, payload.len() as u32],
        u32::to_le_bytes,
    );
    output.write_all(&header)?;
    output.write_all(payload)?;
    output.flush()
}

fn opening(kind: u16) -> Vec<u8> {
    [&b"MGKA"[..], &VERSION.to_le_bytes(), &kind.to_le_bytes()].concat()
}

struct Batch {
    lanes: usize,
    future: usize,
    programs: Vec<Vec<i32>>,
    token_width: usize,
    executors: Vec<u16>,
    turns: Vec<i64>,
    seeds: Vec<i64>,
    worlds: Vec<i16>,
    cell_count: usize,
}

impl Batch {
    fn decode(mut payload: &[u8], cell_count: usize, token_width: usize) -> Self {
        let bytes = &mut payload;
        let size = |raw| u32::from_le_bytes(raw) as usize;
        let shape = take(bytes, 3, size);
        let runs = shape[0] * shape[1];
        let lengths = take(bytes, shape[0], size);
        let program = |length| take(bytes, length * token_width, i32::from_le_bytes);
        Self {
            programs: lengths.into_iter().map(program).collect(),
            executors: take(bytes, runs, u16::from_le_bytes),
            turns: take(bytes, runs, i64::from_le_bytes),
            seeds: take(bytes, runs, i64::from_le_bytes),
            worlds: take(bytes, runs * cell_count, i16::from_le_bytes),
            lanes: shape[1],
            future: shape[2],
            token_width,
            cell_count,
        }
    }

    fn run(
        &self,
        cast: impl Fn(&mut World, &[i32]) -> Fault,
        pass_turn: impl Fn(&mut World),
    ) -> Vec<u8> {
        let (mut faults, mut states, mut counts) = (vec![], vec![], vec![]);
        let mut world = World::default();
        for (run, state) in self.worlds.chunks(self.cell_count).enumerate() {
            state.clone_into(&mut world.state);
            world.executor = self.executors[run];
            (world.turn, world.seed) = (self.turns[run], self.seeds[run]);
            for token in self.programs[run / self.lanes].chunks(self.token_width) {
                let before = world.cells.len();
                faults.push(cast(&mut world, token));
                counts.push((world.cells.len() - before) as u32);
            }
            states.extend(&world.state);
            let logged = world.cells.len();
            for _ in 0..self.future {
                pass_turn(&mut world);
                world.turn += 1;
                states.extend(&world.state);
            }
            world.cells.truncate(logged); // turns are not part of the log
            world.values.truncate(logged);
        }
        let mut payload = vec![];
        put(&mut payload, &faults, i16::to_le_bytes);
        put(&mut payload, &states, i16::to_le_bytes);
        put(&mut payload, &counts, u32::to_le_bytes);
        put(&mut payload, &world.cells, i16::to_le_bytes);
        put(&mut payload, &world.values, i16::to_le_bytes);
        payload
    }
}

fn take<T, const N: usize>(bytes: &mut &[u8], count: usize, decode: fn([u8; N]) -> T) -> Vec<T> {
    let (column, rest) = bytes.split_at(count * N);
    *bytes = rest;
    column
        .chunks_exact(N)
        .map(|raw| decode(raw.try_into().unwrap()))
        .collect()
}

fn put<T: Copy, const N: usize>(bytes: &mut Vec<u8>, column: &[T], encode: impl Fn(T) -> [u8; N]) {
    bytes.extend(column.iter().flat_map(|&value| encode(value)));
}
