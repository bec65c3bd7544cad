//! A forest that grows at its leaves, and can be climbed in logarithmic time however deep it is.
//!
//! Each node has one skip pointer, spaced as in Myers's "An Applicative Random-Access Stack".

use cranelift_entity::EntityRef;

#[derive(Clone, Copy, Debug, Default)]
struct Link {
    /// A root is its own parent, and skips to itself.
    parent: u32,
    skip: u32,
    depth: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Ancestry {
    links: Vec<Link>,
}

impl Ancestry {
    /// A forest with room for the nodes below `count`.
    pub fn with_room(count: usize) -> Self {
        Self { links: vec![Link::default(); count] }
    }

    /// Adds `node`, below `parent` or as a root.
    #[inline]
    pub fn add<N: EntityRef>(&mut self, node: N, parent: Option<N>) {
        let own = node.index() as u32;
        let link = parent.map_or(Link { parent: own, skip: own, depth: 0 }, |parent| {
            let (parent, above) = (parent.index() as u32, self.links[parent.index()]);
            let far = self.link(above.skip);
            let doubles = above.depth - far.depth == far.depth - self.link(far.skip).depth;
            Link { parent, skip: if doubles { far.skip } else { parent }, depth: above.depth + 1 }
        });
        if self.links.len() <= node.index() {
            self.links.resize(2 * node.index() + 1, Link::default());
        }
        self.links[node.index()] = link;
    }

    #[inline]
    fn link(&self, node: u32) -> Link {
        self.links.get(node as usize).copied().unwrap_or_default()
    }

    #[inline]
    pub fn parent<N: EntityRef>(&self, node: N) -> Option<N> {
        let link = self.link(node.index() as u32);
        (link.depth > 0).then(|| N::new(link.parent as usize))
    }

    /// How many ancestors `node` has.
    #[inline]
    pub fn depth<N: EntityRef>(&self, node: N) -> u32 {
        self.link(node.index() as u32).depth
    }

    /// Climbs from `node` through the ancestors that `passes`. Above one that fails, all must fail.
    #[inline]
    pub fn climb_while<N: EntityRef>(&self, mut node: N, passes: impl Fn(N) -> bool) -> N {
        while let Some(parent) = self.parent(node).filter(|&parent| passes(parent)) {
            let far = N::new(self.links[node.index()].skip as usize);
            node = if passes(far) { far } else { parent };
        }
        node
    }

    /// The nearest of `node` and its ancestors that is no deeper than `depth`.
    #[inline]
    pub fn raised<N: EntityRef>(&self, node: N, depth: u32) -> N {
        self.climb_while(node, |above| self.depth(above) >= depth)
    }

    /// The nearest node above or at both `a` and `b`, which are in one tree.
    pub fn common<N: EntityRef>(&self, a: N, b: N) -> N {
        let mut a = self.raised(a, self.depth(b)).index() as u32;
        let mut b = self.raised(b, self.link(a).depth).index() as u32;
        while a != b {
            let (x, y) = (self.link(a), self.link(b));
            (a, b) = if x.skip == y.skip { (x.parent, y.parent) } else { (x.skip, y.skip) };
        }
        N::new(a as usize)
    }
}
