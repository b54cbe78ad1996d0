//! Spans with their parents and children.

use sentinel_domain::observation::{Reading, Span};

pub struct Tree<'a> {
    spans: Vec<&'a Span>,
    parents: Vec<Option<usize>>,
    /// In order of start.
    children: Vec<Vec<usize>>,
}

#[derive(Clone, Copy)]
pub struct Node<'t, 'a> {
    tree: &'t Tree<'a>,
    at: usize,
    pub span: &'a Span,
}

impl<'a> Tree<'a> {
    /// A span that was exported twice counts once.
    pub fn new(reading: &'a Reading<Span>) -> Self {
        let mut spans: Vec<&Span> = reading.iter().collect();
        spans.sort_unstable_by_key(|span| Span::order(span));
        spans.dedup_by_key(|span| (&span.trace_id, &span.span_id, &span.service));

        let mut parents = Span::parents(&spans);
        parents.iter_mut().enumerate().for_each(|(at, parent)| _ = parent.take_if(|parent| *parent == at));
        let mut children = vec![Vec::new(); spans.len()];
        for (at, parent) in parents.iter().enumerate() {
            if let Some(parent) = parent {
                children[*parent].push(at);
            }
        }
        Self { spans, parents, children }
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node<'_, 'a>> {
        (0..self.spans.len()).map(|at| self.node(at))
    }

    fn node(&self, at: usize) -> Node<'_, 'a> {
        Node { tree: self, at, span: self.spans[at] }
    }
}

impl<'t, 'a> Node<'t, 'a> {
    pub fn parent(self) -> Option<Self> {
        self.tree.parents[self.at].map(|at| self.tree.node(at))
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.tree.children[self.at].iter().map(|at| self.tree.node(*at))
    }

    pub fn seconds(self) -> f64 {
        self.span.duration_us as f64 / 1e6
    }

    /// The time that no child covers. Children that run at once count once, and only their lengths are set against
    /// the parent's, because two hosts' clocks differ.
    pub fn self_seconds(self) -> f64 {
        let (mut covered, mut reached) = (0.0, f64::MIN);
        for child in self.children() {
            let start = (child.span.start - self.span.start).as_seconds_f64();
            let end = start + child.seconds();
            covered += (end - start.max(reached)).max(0.0);
            reached = reached.max(end);
        }
        (self.seconds() - covered.max(self.wrapped_seconds())).max(0.0)
    }

    /// Asynchronous frameworks record a handler and the call that it awaits as siblings. The length of that call, if
    /// it begins within this span and takes up nearly all of it.
    fn wrapped_seconds(self) -> f64 {
        let Some(parent) = self.parent().filter(|_| self.children().next().is_none()) else { return 0.0 };
        let siblings = &self.tree.children[parent.at];
        let next = siblings.get(siblings.partition_point(|at| *at <= self.at)).map(|at| self.tree.node(*at));
        let is_wrapped = |next: &Self| {
            let delay = (next.span.start - self.span.start).as_seconds_f64();
            let is_call = next.is_client() && next.span.service == self.span.service;
            is_call && delay < 0.2 * self.seconds() && (0.8..=1.05).contains(&(next.seconds() / self.seconds()))
        };
        next.filter(is_wrapped).map_or(0.0, Self::seconds)
    }

    /// Whether it is the caller's side of one call. Its self-time is then spent between the two services.
    pub fn is_client(self) -> bool {
        let is_local = |other: Self| other.span.service == self.span.service;
        self.tree.children[self.at].len() == 1 && !self.children().any(is_local) && self.parent().is_some_and(is_local)
    }

    pub fn failed(self) -> bool {
        self.span.error == Some(true)
    }
}
