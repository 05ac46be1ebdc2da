// Like counted_work.cpp. Usage: counted_work ROUNDS
use std::collections::HashMap;

fn main() {
    let rounds: u32 = std::env::args().nth(1).map_or(1, |text| text.parse().unwrap());
    let mut seed = 1u64;
    let mut sum = 0;
    for _ in 0..rounds {
        let mut words: Vec<String> = (0..5000)
            .map(|_| {
                seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
                format!("a word that is number {}", seed >> 53)
            })
            .collect();
        let mut counts: HashMap<String, u32> = HashMap::new();
        for word in &words {
            *counts.entry(word.clone()).or_default() += 1;
        }
        words.sort();
        sum += counts.len() + words[0].len();
    }
    assert!(sum > 0);
}
