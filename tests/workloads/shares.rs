// main > work > light (a quarter of the time) and heavy (the rest), each through an inlined iterator.
#[inline(always)]
fn spin(units: u64, seed: u64) -> u64 {
    (0..units * 250_007).fold(seed, |state, step| state.wrapping_mul(state) ^ step)
}

#[inline(never)]
fn light(seed: u64) -> u64 {
    spin(1, seed)
}

#[inline(never)]
fn heavy(seed: u64) -> u64 {
    spin(3, seed)
}

#[inline(never)]
fn work<T: Into<u64>>(seed: T) -> u64 {
    (0..400).fold(seed.into(), |state, _| heavy(light(state)))
}

fn main() {
    println!("{}", work(std::process::id()));
}
