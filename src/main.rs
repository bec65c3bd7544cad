//! The `eggress` command. It uses only the library's public API.

mod cli;

/// The system's allocator slows down as a large module fragments its heap, and under threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
