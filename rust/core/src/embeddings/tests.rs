//! Every instruction set and every shortcut, against one scalar chain per score.

use fearless_simd::dispatch;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::multiply::{Lane, PANEL};
use super::screen::{CoarseQueries, Hits, Kernel, Live};
use super::shelves::Order;
use super::{Embeddings, ItemIndex, Items, MIN_QUERIES_TO_SEARCH, Similarity, Space};
use crate::Runner;
use crate::matrix::{Tile, View};
use crate::scores::oracle::check_scans;
use crate::simd::levels;

const QUERIES: usize = MIN_QUERIES_TO_SEARCH + 1;

struct Problem<T> {
    queries: Vec<T>,
    items: Vec<T>,
    bias: Vec<T>,
    dimensions: usize,
}

impl<T: Lane> Problem<T> {
    /// `scales` are those of the queries, the items and the bias. Norms range over `2^spread`.
    fn draw(dimensions: usize, count: usize, scales: [f64; 3], spread: i32) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(3);
        let mut draw = |rows: usize, width: usize, scale: f64| {
            let mut values = Vec::new();
            for _ in 0..rows {
                let scale = scale * 2f64.powi(-random.random_range(0..=spread));
                values.extend(
                    (0..width).map(|_| T::from_f64(scale * random.random_range(-1.0..1.0))),
                );
            }
            values
        };
        let queries = draw(QUERIES, dimensions, scales[0]);
        let (items, bias) = (draw(count, dimensions, scales[1]), draw(count, 1, scales[2]));
        Self { queries, items, bias, dimensions }
    }

    /// Adds zero vectors, equal items, and items a rounding error apart, whose order any other way
    /// of adding up would change.
    fn with_ties(mut self) -> Self {
        let (count, dimensions) = (self.bias.len(), self.dimensions);
        self.queries[..dimensions].fill(T::default());
        self.items[..dimensions].fill(T::default());
        for item in count * 3 / 4..count {
            let original = item % (count / 20 + 1);
            self.items
                .copy_within(original * dimensions..(original + 1) * dimensions, item * dimensions);
            self.bias[item] = self.bias[original];
            let value = &mut self.items[item * dimensions + item % dimensions];
            *value = T::from_f64((*value).into() * (1.0 + 1e-7 * (item % 3) as f64));
        }
        self
    }

    fn scores(&self) -> Vec<Vec<f64>> {
        let row = |query: &[T]| {
            let chain = |(item, &bias): (&[T], &T)| {
                item.iter().zip(query).fold(bias, |sum, (a, b)| a.fused(*b, sum)).into()
            };
            self.items.chunks(self.dimensions).zip(&self.bias).map(chain).collect()
        };
        self.queries.chunks(self.dimensions).map(row).collect()
    }

    fn with_items(&self, work: impl FnOnce(Items<'_>)) {
        let (items, bias) = (view(&self.items, self.dimensions), view(&self.bias, 1));
        let space = Space::new(Similarity::Dot, &items, Some(&bias)).unwrap();
        work(Items::new(&items, Some(&bias), &space));
    }

    fn check(&self, label: &str) {
        let queries = view(&self.queries, self.dimensions);
        self.with_items(|items| {
            let mut scans = Vec::new();
            for (name, level) in levels() {
                let index = ItemIndex::new(items, level, &Runner::new(Some(1))).unwrap();
                scans.push((format!("{label}, {name}"), (level, None)));
                if Kernel::of(level, self.dimensions).is_some() {
                    scans.push((format!("{label}, {name}, prepared"), (level, Some(index))));
                }
            }
            check_scans(&self.scores(), &scans, |(level, index), plan, goal, runner| {
                let mut scan = |items: Items<'_>| {
                    Embeddings { queries: &queries, items, level: *level }.scan(plan, goal, runner)
                };
                match index {
                    Some(index) => index.with_items(scan),
                    None => scan(items),
                }
            });
        });
    }

    /// With each query's bar at its `place`-th score, no item that reaches it may be screened out,
    /// and each score must lie within its bounds.
    /// Returns, for each instruction set that has a screen, the share of items that pass.
    fn screen(&self, place: usize) -> Vec<(&'static str, f64)> {
        let (scores, mut shares) = (self.scores(), Vec::new());
        self.with_items(|items| {
            for (name, level) in levels() {
                let Some(kernel) = Kernel::of(level, self.dimensions) else { continue };
                let chunk = items
                    .chunk::<T>(0..items.len(), Order::FallingNorm, level, &Runner::new(Some(1)))
                    .unwrap();
                let queries = CoarseQueries::of(kernel, &self.queries, self.dimensions);
                let mut passed = 0;
                for (row, scores) in scores.iter().enumerate() {
                    let mut sorted = scores.clone();
                    let bar = *sorted.select_nth_unstable_by(place, |a, b| b.total_cmp(a)).1;
                    for shelf in chunk.shelves.iter() {
                        let (coarse, mut hits) = (shelf.coarse.as_ref().unwrap(), Hits::default());
                        coarse.screen(&queries, &[Live { row, bar }], &mut hits);
                        let mut bounds = vec![None; shelf.rows.len().next_multiple_of(PANEL)];
                        dispatch!(level, simd => coarse.each_estimate(simd, &queries, (0, &Live { row, bar }), &hits, |own| {
                            bounds[own.item as usize] = Some(f64::from(own.low)..=f64::from(own.high));
                        }));
                        for (&item, bounds) in shelf.rows.iter().zip(bounds) {
                            let score = scores[item as usize];
                            passed += usize::from(bounds.is_some());
                            assert!(
                                bounds.map_or(score < bar, |bounds| bounds.contains(&score)),
                                "{name}: query {row}, item {item}"
                            );
                        }
                    }
                }
                shares.push((name, passed as f64 / (QUERIES * items.len()) as f64));
            }
        });
        shares
    }
}

fn view<T: Lane>(values: &[T], width: usize) -> View<'_> {
    Tile::of(values, values.len() / width, width, width).view(T::DTYPE)
}

const EXTREME_SCALES: [[f64; 3]; 6] = [
    [1.0, 1.0, 1e6],
    [1e-20, 1e-20, 0.0],
    [1e-8, 1e-8, 1e-16],
    [1e9, 2e9, 0.0],
    [1e-25, 1e25, 1.0],
    [1e25, 1e-12, 0.0],
];

#[test]
fn every_shape_follows_the_scalar_chain_bit_for_bit() {
    for (dimensions, count) in [(1, 5), (7, 70), (16, 64), (33, 700), (140, 300)] {
        Problem::<f32>::draw(dimensions, count, [1.0; 3], 2)
            .with_ties()
            .check(&format!("{dimensions} dimensions"));
    }
    Problem::<f64>::draw(13, 500, [1.0; 3], 2).with_ties().check("float64");
}

#[test]
fn thousands_of_items_that_the_screen_cannot_tell_apart() {
    for every in [1, 5] {
        let mut problem = Problem::<f32>::draw(8, 6000, [1.0, 0.1, 0.0], 0);
        for (number, item) in problem.items.chunks_mut(8).step_by(every).enumerate() {
            item.fill(1.0);
            item[number % 8] += 1e-6 * (number % 50) as f32;
        }
        problem.check(&format!("one item in {every}"));
    }
}

#[test]
fn huge_and_tiny_norms_follow_the_scalar_chain() {
    for scales in EXTREME_SCALES {
        Problem::<f32>::draw(9, 400, scales, 8).with_ties().check(&format!("{scales:?}"));
    }
    Problem::<f64>::draw(9, 400, [1e-200, 1e180, 1e-20], 8).with_ties().check("float64");
}

#[test]
fn the_screen_keeps_every_item_that_reaches_the_bar() {
    for dimensions in [8, 30, 128, 515] {
        for scales in EXTREME_SCALES {
            Problem::<f32>::draw(dimensions, 200, scales, 8).with_ties().screen(60);
        }
        // Entries of one size and sign make the largest sums.
        let mut flat = Problem::<f32>::draw(dimensions, 200, [1.0, 1.0, 0.0], 0);
        for values in [&mut flat.queries, &mut flat.items] {
            for (at, value) in values.iter_mut().enumerate() {
                *value =
                    (1.0 + *value / 1000.0) * if at / dimensions % 2 == 0 { 1.0 } else { -1.0 };
            }
        }
        flat.screen(60);
        flat.screen(160);
    }
}

#[test]
fn each_vector_instruction_set_has_a_screen_that_lets_little_through() {
    let shares = Problem::<f32>::draw(96, 2000, [1.0, 1.0, 0.1], 0).screen(20);
    let has_screen = |name: &&str| match *name {
        #[cfg(target_arch = "aarch64")]
        "neon" => std::arch::is_aarch64_feature_detected!("dotprod"),
        name => name.starts_with("avx"),
    };
    for name in levels().into_iter().map(|(name, _)| name).filter(has_screen) {
        assert!(shares.iter().any(|&(own, _)| own == name), "{name} has no screen");
    }
    assert!(shares.iter().all(|&(_, share)| share < 0.03), "{shares:?}");
}
