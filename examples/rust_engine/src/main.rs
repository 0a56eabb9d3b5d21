//! The rules of hearth.py in Rust, served to pytest-magicka on the standard streams.

mod protocol;
mod rules;

fn main() -> std::io::Result<()> {
    let planted_bug = std::env::args().any(|argument| argument == "--planted-bug");
    let rules = rules::Rules { planted_bug };
    protocol::serve(
        rules::HELLO,
        rules::CELLS,
        rules::TOKEN_WIDTH,
        |world, token| rules.cast(world, token),
        rules::smoulder,
    )
}
