//! Every instruction set, with and without a depth, against one scalar chain per score.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::Embeddings;
use crate::cases::{Cases, Rules, Targets};
use crate::ids::{Ids, Lists};
use crate::matrix::{DType, Tile};
use crate::scores::{Columns, Plan};
use crate::simd::levels;
use crate::{Runner, UNSEEN};

#[test]
fn ranks_follow_the_scalar_chain_bit_for_bit() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(3);
    for (dimensions, count) in [(1, 5), (7, 70), (16, 64), (33, 300), (100, 2100)] {
        let mut draw = |length: usize| {
            (0..length).map(|_| random.random_range(-1.0f32..1.0)).collect::<Vec<_>>()
        };
        let (queries, mut items, bias) =
            (draw(31 * dimensions), draw(count * dimensions), draw(count));
        // Items a rounding error apart, whose order any other way of adding up would change.
        for at in count / 2 * dimensions..items.len() {
            items[at] =
                f32::from_bits(items[at % (3 * dimensions)].to_bits() + random.random_range(0..2));
        }
        let bias: Vec<_> =
            (0..count).map(|item| bias[if item < count / 2 { item } else { item % 3 }]).collect();
        let scores = |case: usize| -> Vec<f32> {
            let chain = |(item, &bias): (&[f32], _)| {
                item.iter()
                    .zip(&queries[case * dimensions..])
                    .fold(bias, |sum, (a, b)| a.mul_add(*b, sum))
            };
            items.chunks(dimensions).zip(&bias).map(chain).collect()
        };
        let best =
            |case| (0..count).zip(scores(case)).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0;
        let chosen: Vec<_> = (0..31).map(|case| if case % 2 == 0 { best(case) } else { random.random_range(0..count) } as i64).collect();
        let targets =
            Targets { lists: Lists::one_each(Ids::signed(&chosen[..])), gains: Vec::new() };
        let (rules, runner) = (Rules::default(), Runner::new(Some(2)));
        let cases = Cases { targets: &targets, exclude: None, rules: &rules };
        let mut plan = Plan::new(&cases, &Columns::new(count, 0, None).unwrap(), &runner).unwrap();
        let view =
            |values, rows, columns| Tile::of(values, rows, columns, columns).view(DType::F32);
        let (queries, items, bias) = (
            view(&queries, 31, dimensions),
            view(&items, count, dimensions),
            view(&bias, count, 1),
        );
        for ((name, level), depth) in
            levels().into_iter().flat_map(|level| [(level, None), (level, Some(20))])
        {
            let ranks =
                Embeddings { queries: &queries, items: &items, bias: Some(&bias), depth, level }
                    .rank(&mut plan, &runner)
                    .unwrap();
            for (case, &target) in chosen.iter().enumerate() {
                let (scores, target) = (scores(case), target as usize);
                let equal = |part: &[f32]| {
                    part.iter().filter(|&&score| score == scores[target]).count() as u32
                };
                let above = scores.iter().filter(|&&score| score > scores[target]).count() as u32;
                let expected = match depth.is_some_and(|depth| above >= depth) {
                    true => (UNSEEN, [0, 0]),
                    false => (above, [equal(&scores[..target]), equal(&scores[target + 1..])]),
                };
                assert_eq!(
                    (ranks.above.values[case], ranks.ties_of(case)),
                    expected,
                    "{name}, {dimensions} dimensions"
                );
            }
        }
    }
}
