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

    pub fn push(&mut self, item: T) {
        if self.len.is_multiple_of(PAGE) {
            self.pages.push(Arc::default());
        }
        Arc::make_mut(&mut self.pages[self.len / PAGE]).push(item);
        self.len += 1;
    }
}

impl<T, const PAGE: usize> Index<usize> for SharedVec<T, PAGE> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self.pages[index / PAGE][index % PAGE]
    }
}
