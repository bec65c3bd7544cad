//! Ends the command with a message and status 1 when it would otherwise crash.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::panic::{self, PanicHookInfo, UnwindSafe};

use super::failure::{Failure, remark};

/// Runs `work`. A panic that no pass has answered for becomes a failure.
pub fn guard(work: impl FnOnce() -> Result<(), Failure> + UnwindSafe) -> Result<(), Failure> {
    panic::set_hook(Box::new(show_backtrace));
    #[cfg(unix)]
    survive_resource_limits();
    panic::catch_unwind(work).unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let cause = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        Err(Failure::Internal(format!("internal error; please report it with the input\n{cause}")))
    })
}

/// Says nothing unless `RUST_BACKTRACE` asks for it.
fn show_backtrace(panic: &PanicHookInfo<'_>) {
    let backtrace = Backtrace::capture();
    if let (BacktraceStatus::Captured, Some(place)) = (backtrace.status(), panic.location()) {
        remark(&format!("note: an internal error at {place}\n{backtrace}"));
    }
}

/// Past a limit on file size, the write fails as on a full disk. When memory runs out, Rust says
/// so and aborts, which must not dump core.
#[cfg(unix)]
fn survive_resource_limits() {
    use std::sync::Arc;
    use std::sync::atomic::AtomicBool;

    use rustix::process::{Resource, getrlimit};
    use signal_hook::consts::{SIGABRT, SIGXFSZ};
    use signal_hook::flag;

    // Without these handlers the signals keep their usual effect.
    let _ = flag::register(SIGXFSZ, Arc::default());
    let _ = flag::register_conditional_shutdown(SIGABRT, 1, Arc::new(AtomicBool::new(true)));

    // Allocators set aside address space for each thread, so many cores alone would use up a limit.
    if let Some(limit) = getrlimit(Resource::As).current {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = cores.min((limit >> 29) as usize).max(1);
        let _ = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
    }
}
