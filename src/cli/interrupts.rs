//! Holds back the signals that end the command, for as long as it has a temporary file.

/// Runs `work`, which can ask whether the command has been told to end. If so, the command ends by
/// that signal once `work` has cleaned up and returned.
#[cfg(unix)]
pub fn postponed<T>(work: impl FnOnce(&dyn Fn() -> bool) -> T) -> T {
    use std::sync::atomic::Ordering::SeqCst;
    use std::sync::atomic::{AtomicBool, AtomicUsize};
    use std::sync::{Arc, LazyLock};

    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    use signal_hook::{flag, low_level};

    // A handler would also catch a signal that the caller chose to ignore, so there is none until
    // the first file is written. Without them the signals keep their usual effect.
    static FLAGS: LazyLock<(Arc<AtomicBool>, Arc<AtomicUsize>)> = LazyLock::new(|| {
        let (is_idle, caught) = (Arc::new(AtomicBool::new(true)), Arc::new(AtomicUsize::new(0)));
        for signal in [SIGINT, SIGQUIT, SIGTERM] {
            let _ = flag::register_conditional_default(signal, is_idle.clone());
            let _ = flag::register_usize(signal, caught.clone(), signal as usize);
        }
        // Only outputs are left to write, and under `nohup` they must be.
        let _ = flag::register(SIGHUP, Arc::default());
        (is_idle, caught)
    });
    let (is_idle, caught) = &*FLAGS;
    is_idle.store(false, SeqCst);
    let outcome = work(&|| caught.load(SeqCst) != 0);
    is_idle.store(true, SeqCst);
    if let signal @ 1.. = caught.load(SeqCst) {
        // This fails only for a signal that it does not know.
        let _ = low_level::emulate_default_handler(signal as i32);
    }
    outcome
}

#[cfg(not(unix))]
pub fn postponed<T>(work: impl FnOnce(&dyn Fn() -> bool) -> T) -> T {
    work(&|| false)
}
