//! Spreads work over threads. Results keep their order, so they never depend on the threads.

use std::cmp::Reverse;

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
        match threads {
            0 => Ok(work(Self::Pool)),
            1 => Ok(work(Self::One)),
            // This waits for the threads to end, so that the next pool has their address space.
            _ => ThreadPoolBuilder::new()
                .num_threads(threads)
                .build_scoped(|thread| thread.run(), |pool| pool.install(|| work(Self::Pool))),
        }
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
            jobs.into_par_iter().map(work).collect()
        }
    }

    /// The same for jobs of very different `size`. The largest start first, so none is left to run alone.
    pub fn map_uneven<T: Send, R: Send>(
        self,
        jobs: Vec<T>,
        size: impl Fn(&T) -> usize,
        work: impl Fn(T) -> R + Send + Sync,
    ) -> Vec<R> {
        if self == Self::One || jobs.len() < 2 {
            return self.map(jobs, work);
        }
        let mut jobs: Vec<(usize, T)> = jobs.into_iter().enumerate().collect();
        jobs.sort_by_key(|(_, job)| Reverse(size(job)));
        let done = jobs.into_iter().par_bridge().map(|(place, job)| (place, work(job)));
        let mut done: Vec<(usize, R)> = done.collect();
        done.sort_unstable_by_key(|&(place, _)| place);
        done.into_iter().map(|(_, result)| result).collect()
    }

    /// Does two jobs that may turn out to be needless, but only if they can run at once.
    #[cfg(feature = "wasm")]
    pub fn look_ahead(self, first: impl FnOnce() + Send, second: impl FnOnce() + Send) {
        if self == Self::Pool && rayon::current_num_threads() > 1 {
            rayon::join(first, second);
        }
    }
}
