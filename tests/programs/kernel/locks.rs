// Readers wait while another thread sleeps with their lock. Rust's locks make futex calls
// themselves, so no wrapper sees them. The argument is `mutex` or `rwlock`.
use std::sync::{Mutex, RwLock};
use std::thread;
use std::time::Duration;

static INDEX: Mutex<u64> = Mutex::new(0);
static TABLE: RwLock<u64> = RwLock::new(0);

fn nap(milliseconds: u64) {
    thread::sleep(Duration::from_millis(milliseconds));
}

#[inline(never)]
fn refresh(shared: bool) {
    if shared {
        let _held = TABLE.write().unwrap();
        nap(40);
    } else {
        let _held = INDEX.lock().unwrap();
        nap(40);
    }
    nap(3);
}

#[inline(never)]
fn look_up(shared: bool) {
    if shared {
        drop(TABLE.read().unwrap());
    } else {
        drop(INDEX.lock().unwrap());
    }
    nap(2);
}

fn main() {
    let shared = std::env::args().nth(1).as_deref() == Some("rwlock");
    thread::spawn(move || loop {
        refresh(shared);
    });
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| (0..40).for_each(|_| look_up(shared)));
        }
    });
}
