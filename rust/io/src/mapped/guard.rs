//! Survives the bus error that follows when a mapped file is cut short by another process.

#[cfg(unix)]
pub use unix::{read_ahead, watch};

/// Windows does not let a mapped file shrink.
#[cfg(not(unix))]
pub fn watch<T>(_map: &memmap2::Mmap, read: impl FnOnce() -> T) -> (T, bool) {
    (read(), false)
}

#[cfg(not(unix))]
pub fn read_ahead(_map: &memmap2::Mmap) {}

#[cfg(unix)]
mod unix {
    use std::cell::Cell;
    use std::sync::OnceLock;
    use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

    use libc::{c_int, c_void, sigaction, siginfo_t};
    use memmap2::{Advice, Mmap};

    thread_local! {
        /// The start and end of the window that this thread is reading.
        static WINDOW: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
        static FAULTED: Cell<bool> = const { Cell::new(false) };
    }

    /// The handler that was there before ours, and the size of a page.
    static INSTALLED: OnceLock<(sigaction, usize)> = OnceLock::new();

    /// Advice only: reading works without it.
    pub fn read_ahead(map: &Mmap) {
        // Huge pages make the disk read in large pieces, and are far quicker to map again.
        #[cfg(target_os = "linux")]
        let advice = [Advice::HugePage, Advice::PopulateRead];
        #[cfg(not(target_os = "linux"))]
        let advice = [Advice::WillNeed];
        advice.into_iter().for_each(|advice| _ = map.advise(advice));
    }

    /// Runs `read`, and says whether it met a fault in `map`, after which it saw only zeros.
    pub fn watch<T>(map: &Mmap, read: impl FnOnce() -> T) -> (T, bool) {
        struct Restore((usize, usize));
        impl Drop for Restore {
            fn drop(&mut self) {
                WINDOW.set(self.0);
            }
        }
        let &(_, page) = INSTALLED.get_or_init(install);
        let start = map.as_ptr() as usize;
        let _restore = Restore(WINDOW.replace((start / page * page, start + map.len())));
        compiler_fence(SeqCst);
        let output = read();
        compiler_fence(SeqCst);
        (output, FAULTED.take())
    }

    fn install() -> (sigaction, usize) {
        // SAFETY: all zeros is a valid `sigaction`, and the handler has the form for SA_SIGINFO.
        unsafe {
            let [mut ours, mut previous]: [sigaction; 2] = std::mem::zeroed();
            ours.sa_sigaction = on_bus_error as *const () as usize;
            ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(libc::SIGBUS, &ours, &mut previous);
            (previous, libc::sysconf(libc::_SC_PAGESIZE) as usize)
        }
    }

    extern "C" fn on_bus_error(signal: c_int, info: *mut siginfo_t, _context: *mut c_void) {
        let (start, end) = WINDOW.get();
        // SAFETY: the kernel passes a valid `info`. The pages replaced are those of this thread's
        // own window, which stays mapped until its owner unmaps it. Only system calls are made.
        unsafe {
            let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON;
            if (start..end).contains(&((*info).si_addr() as usize))
                && libc::mmap(start as *mut c_void, end - start, libc::PROT_READ, flags, -1, 0)
                    != libc::MAP_FAILED
            {
                FAULTED.set(true);
                return;
            }
            // Not ours: hand it to whoever was there before.
            let previous =
                INSTALLED.get().map_or_else(|| std::mem::zeroed(), |installed| installed.0);
            libc::sigaction(signal, &previous, std::ptr::null_mut());
            libc::raise(signal);
        }
    }
}
