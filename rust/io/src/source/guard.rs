//! Survives the bus error that follows when a mapped file is cut short by another process.

#[cfg(unix)]
pub use unix::{advise, watch};

/// Windows does not let a mapped file shrink.
#[cfg(not(unix))]
pub fn watch<T>(_map: &memmap2::Mmap, read: impl FnOnce() -> T) -> (T, bool) {
    (read(), false)
}

#[cfg(not(unix))]
pub fn advise(_map: &memmap2::Mmap, _reads_all: bool) {}

#[cfg(unix)]
mod unix {
    use std::cell::Cell;
    use std::ptr;
    use std::sync::atomic::{AtomicPtr, Ordering::SeqCst, compiler_fence};

    use libc::{c_int, c_void, sigaction, siginfo_t};
    use memmap2::{Advice, Mmap};

    thread_local! {
        /// The start and end of the window that this thread is reading.
        static WINDOW: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
        static FAULTED: Cell<bool> = const { Cell::new(false) };
    }

    /// The handler that ours last replaced.
    static PREVIOUS: AtomicPtr<sigaction> = AtomicPtr::new(ptr::null_mut());

    /// Advice only: reading works without it.
    pub fn advise(map: &Mmap, reads_all: bool) {
        // Huge pages make the disk read in large pieces, and are far quicker to map again.
        #[cfg(target_os = "linux")]
        let _ = map.advise(Advice::HugePage);
        #[cfg(target_os = "linux")]
        let read_ahead = Advice::PopulateRead;
        #[cfg(not(target_os = "linux"))]
        let read_ahead = Advice::WillNeed;
        if reads_all {
            let _ = map.advise(read_ahead);
        }
    }

    /// Runs `read`, and says whether it met a fault in `map`, after which it saw only zeros.
    pub fn watch<T>(map: &Mmap, read: impl FnOnce() -> T) -> (T, bool) {
        struct Restore((usize, usize));
        impl Drop for Restore {
            fn drop(&mut self) {
                WINDOW.set(self.0);
            }
        }
        install();
        // SAFETY: this only asks for a constant.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let start = map.as_ptr() as usize;
        let _restore = Restore(WINDOW.replace((start / page * page, start + map.len())));
        compiler_fence(SeqCst);
        let output = read();
        compiler_fence(SeqCst);
        (output, FAULTED.take())
    }

    /// Others, such as Python's faulthandler, may have replaced our handler since the last window.
    fn install() {
        // SAFETY: all zeros is a valid `sigaction`, and the handler has the form for SA_SIGINFO.
        unsafe {
            let [mut ours, mut previous]: [sigaction; 2] = std::mem::zeroed();
            ours.sa_sigaction = on_bus_error as *const () as usize;
            ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(libc::SIGBUS, &ours, &mut previous);
            if previous.sa_sigaction != ours.sa_sigaction {
                // Never freed, as a handler may be reading the one before.
                PREVIOUS.store(Box::into_raw(Box::new(previous)), SeqCst);
            }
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
            // Not ours: hand it to whoever was there before, but only once, as they may hand it
            // back.
            let previous = PREVIOUS.swap(ptr::null_mut(), SeqCst).as_ref().copied();
            libc::sigaction(signal, &previous.unwrap_or(std::mem::zeroed()), ptr::null_mut());
            libc::raise(signal);
        }
    }
}
