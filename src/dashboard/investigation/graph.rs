//! Lays a small call graph out in rows, with callers above those that they call.

use std::cmp::Ordering;

/// `calls` are pairs of indices below `nodes`. Gives rows of at most `widest` indices, and each index once.
pub fn rows(nodes: usize, calls: &[(usize, usize)], widest: usize) -> Vec<Vec<usize>> {
    let mut downward = Vec::new();
    for &(caller, callee) in calls {
        // A call that closes a cycle has to point up.
        if !reaches(&downward, callee, caller) {
            downward.push((caller, callee));
        }
    }
    let mut depths = vec![0; nodes];
    for _ in 0..nodes {
        for &(caller, callee) in &downward {
            depths[callee] = depths[callee].max(depths[caller] + 1);
        }
    }
    // One that nobody calls sits just above its nearest callee, which keeps its lines short.
    for node in (0..nodes).filter(|node| downward.iter().all(|call| call.1 != *node)) {
        let nearest = downward.iter().filter(|call| call.0 == node).map(|call| depths[call.1]).min();
        depths[node] = nearest.map_or(0, |depth| depth - 1);
    }

    let (mut rows, mut offsets) = (Vec::new(), vec![0.0; nodes]);
    for depth in 0..nodes {
        let beneath_callers = |node: usize| {
            let callers: Vec<f64> = downward.iter().filter(|call| call.1 == node).map(|call| offsets[call.0]).collect();
            callers.iter().sum::<f64>() / callers.len().max(1) as f64
        };
        let mut level: Vec<_> = (0..nodes).filter(|node| depths[*node] == depth).collect();
        level.sort_by(|one, other| {
            beneath_callers(*one).partial_cmp(&beneath_callers(*other)).unwrap_or(Ordering::Equal)
        });
        for row in level.chunks(widest) {
            for (place, node) in row.iter().enumerate() {
                offsets[*node] = place as f64 - (row.len() - 1) as f64 / 2.0;
            }
            rows.push(row.to_vec());
        }
    }
    rows
}

fn reaches(calls: &[(usize, usize)], from: usize, to: usize) -> bool {
    let (mut reached, mut next) = (vec![from], 0);
    while let Some(&node) = reached.get(next) {
        let new: Vec<_> = calls.iter().filter(|call| call.0 == node && !reached.contains(&call.1)).collect();
        reached.extend(new.into_iter().map(|call| call.1));
        next += 1;
    }
    reached.contains(&to)
}

#[cfg(test)]
mod tests {
    use super::rows;

    #[test]
    fn a_callee_is_beneath_its_lowest_caller_and_a_wide_level_wraps() {
        assert_eq!(rows(4, &[(0, 1), (1, 2), (0, 2), (3, 2)], 4), [vec![0], vec![1, 3], vec![2]]);
        assert_eq!(rows(4, &[(0, 1), (0, 2), (0, 3)], 2), [vec![0], vec![1, 2], vec![3]]);
    }

    #[test]
    fn services_that_call_each_other_are_each_placed_once() {
        assert_eq!(rows(3, &[(0, 1), (1, 2), (2, 0), (1, 1)], 4), [[0], [1], [2]]);
    }
}
