//! Spreads work over threads. Results keep their order, so they never depend on the threads.

use rayon::prelude::*;
use rayon::{ThreadPoolBuildError, ThreadPoolBuilder};

/// Who does the work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Workers {
    /// The calling thread alone.
    One,
    /// The current `rayon` pool.
    Pool,
}

impl Workers {
    /// Runs `work` with so many `threads`, where 0 stands for those of the current pool.
    pub fn run<R: Send>(
        threads: usize,
        work: impl FnOnce(Self) -> R + Send,
    ) -> Result<R, ThreadPoolBuildError> {
        Ok(match threads {
            0 => work(Self::Pool),
            1 => work(Self::One),
            _ => {
                ThreadPoolBuilder::new().num_threads(threads).build()?.install(|| work(Self::Pool))
            }
        })
    }

    /// What `work` gives for each of `jobs`.
    pub fn map<T: Send, R: Send>(
        self,
        jobs: Vec<T>,
        work: impl Fn(T) -> R + Send + Sync,
    ) -> Vec<R> {
        if self == Self::One || jobs.len() < 2 {
            jobs.into_iter().map(work).collect()
        } else {
            // Functions differ a thousandfold in size, so any job may be worth handing over.
            jobs.into_par_iter().with_max_len(1).map(work).collect()
        }
    }

    /// Whether several jobs can run at once, so that it pays to start one which may not be needed.
    #[cfg(feature = "wasm")]
    pub fn are_several(self) -> bool {
        self == Self::Pool && rayon::current_num_threads() > 1
    }
}
