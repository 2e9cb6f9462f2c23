use std::ops::Index;
use std::sync::Arc;

/// An append-only list in pages, whose clones share them. A push copies at most the last page.
#[derive(Clone, Debug)]
pub struct SharedVec<T, const PAGE: usize> {
    pages: Vec<Arc<Vec<T>>>,
    len: usize,
}

impl<T, const PAGE: usize> Default for SharedVec<T, PAGE> {
    fn default() -> Self {
        Self { pages: Vec::new(), len: 0 }
    }
}

impl<T: Clone, const PAGE: usize> SharedVec<T, PAGE> {
    pub fn len(&self) -> usize {
        self.len
    }

    /// Each with the index of its first item.
    pub fn pages(&self) -> impl DoubleEndedIterator<Item = (usize, &[T])> {
        self.pages.iter().enumerate().map(|(number, page)| (number * PAGE, page.as_slice()))
    }

    pub fn push(&mut self, item: T) {
        self.extend(&[item]);
    }

    pub fn extend(&mut self, mut items: &[T]) {
        while !items.is_empty() {
            if self.len.is_multiple_of(PAGE) {
                self.pages.push(Arc::default());
            }
            let page = Arc::make_mut(&mut self.pages[self.len / PAGE]);
            let (fitting, rest) = items.split_at(items.len().min(PAGE - page.len()));
            page.extend_from_slice(fitting);
            if page.len() == PAGE {
                page.shrink_to_fit();
            }
            self.len += fitting.len();
            items = rest;
        }
    }
}

impl<T, const PAGE: usize> Index<usize> for SharedVec<T, PAGE> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self.pages[index / PAGE][index % PAGE]
    }
}
