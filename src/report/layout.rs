//! Places the boxes of a graph in rows, after Sugiyama, Tagawa and Toda.
//!
//! Arrows that close a cycle are turned round, each box goes below all that point at it, and an
//! arrow gets a narrow place of its own in each row that it passes. So none runs through a box.

use fixedbitset::FixedBitSet;

use super::graph::Arrow;

const GAP: f64 = 28.0;
const ROW_GAP: f64 = 44.0;
const SWEEPS: usize = 4;

#[derive(Clone, Copy, Default)]
pub(super) struct Rect {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl Rect {
    pub fn middle(self) -> f64 {
        self.x + self.width / 2.0
    }
}

pub(super) struct Layout {
    /// The boxes, and after them the places that arrows pass through.
    pub places: Vec<Rect>,
    /// For each arrow, its places from top to bottom.
    pub routes: Vec<Vec<usize>>,
    pub width: f64,
    pub height: f64,
}

impl Layout {
    /// Lays out boxes of these widths and heights.
    pub fn compute(sizes: &[(f64, f64)], arrows: &[Arrow]) -> Self {
        let mut row_of = rows(sizes.len(), arrows);
        let unplaced = |&(width, height): &(f64, f64)| Rect { width, height, x: 0.0, y: 0.0 };
        let mut places: Vec<Rect> = sizes.iter().map(unplaced).collect();
        let mut routes = Vec::new();
        for &Arrow { from, to, .. } in arrows {
            let (top, bottom) = if row_of[from] < row_of[to] { (from, to) } else { (to, from) };
            let mut route = vec![top];
            for row in row_of[top] + 1..row_of[bottom] {
                route.push(places.len());
                places.push(Rect::default());
                row_of.push(row);
            }
            if top != bottom {
                route.push(bottom);
            }
            routes.push(route);
        }
        let mut layout = Self { places, routes, width: 0.0, height: GAP };
        let mut rows = vec![Vec::new(); row_of.iter().max().map_or(0, |last| last + 1)];
        row_of.iter().enumerate().for_each(|(place, &row)| rows[row].push(place));
        layout.stack(&rows, sizes.len());
        layout.spread(&mut rows);
        layout
    }

    fn stack(&mut self, rows: &[Vec<usize>], boxes: usize) {
        for row in rows {
            let height = row.iter().map(|&place| self.places[place].height).fold(0.0, f64::max);
            for &place in row {
                self.places[place].y = self.height;
                if place >= boxes {
                    self.places[place].height = height;
                }
            }
            self.height += height + ROW_GAP;
        }
    }

    /// Moves each place towards its neighbours in the row above, then below, and so on.
    fn spread(&mut self, rows: &mut [Vec<usize>]) {
        let mut neighbours = [(); 2].map(|()| vec![Vec::new(); self.places.len()]);
        for pair in self.routes.iter().flat_map(|route| route.windows(2)) {
            neighbours[0][pair[1]].push(pair[0]);
            neighbours[1][pair[0]].push(pair[1]);
        }
        for sweep in 0..=SWEEPS {
            for step in 0..rows.len() {
                let row = if sweep % 2 == 0 { step } else { rows.len() - 1 - step };
                self.arrange(&mut rows[row], &neighbours[sweep % 2]);
            }
        }
        let left = self.places.iter().map(|place| place.x).fold(f64::MAX, f64::min);
        self.places.iter_mut().for_each(|place| place.x += GAP - left);
        self.width = self.places.iter().map(|it| it.x + it.width).fold(0.0, f64::max) + 2.0 * GAP;
    }

    fn arrange(&mut self, row: &mut [usize], neighbours: &[Vec<usize>]) {
        let wish = |place: usize| match &neighbours[place][..] {
            [] => self.places[place].middle(),
            all => all.iter().map(|&it| self.places[it].middle()).sum::<f64>() / all.len() as f64,
        };
        row.sort_by(|&a, &b| wish(a).total_cmp(&wish(b)));
        let wishes: Vec<f64> = row.iter().map(|&place| wish(place)).collect();
        let (mut free, mut pushed) = (f64::MIN, 0.0);
        for (&index, wish) in row.iter().zip(wishes) {
            let place = &mut self.places[index];
            place.x = free.max(wish - place.width / 2.0);
            free = place.x + place.width + GAP;
            pushed += place.middle() - wish;
        }
        row.iter().for_each(|&place| self.places[place].x -= pushed / row.len() as f64);
    }
}

/// The row of each box: one below the lowest box that comes before it in reverse postorder and
/// shares an arrow with it.
fn rows(count: usize, arrows: &[Arrow]) -> Vec<usize> {
    let mut unvisited = vec![Vec::new(); count];
    let mut linked = vec![Vec::new(); count];
    for &Arrow { from, to, .. } in arrows {
        unvisited[from].push(to);
        linked[from].push(to);
        linked[to].push(from);
    }
    let (mut seen, mut postorder) = (FixedBitSet::with_capacity(count), Vec::new());
    for start in 0..count {
        let mut path = if seen.put(start) { Vec::new() } else { vec![start] };
        while let Some(&last) = path.last() {
            match unvisited[last].pop() {
                Some(next) if seen.put(next) => {}
                Some(next) => path.push(next),
                None => postorder.extend(path.pop()),
            }
        }
    }
    let mut rows = vec![None; count];
    for &node in postorder.iter().rev() {
        rows[node] =
            Some(linked[node].iter().filter_map(|&it| Some(rows[it]? + 1)).max().unwrap_or(0));
    }
    rows.into_iter().flatten().collect()
}
