//! The order of a metric's rows, which is not that of the call tree's ids.

/// The call tree's shape. Nodes are numbered in preorder.
pub(crate) struct Shape {
    roots: Vec<usize>,
    pub children: Vec<Vec<usize>>,
}

impl Shape {
    pub(crate) fn new(parents: impl ExactSizeIterator<Item = Option<usize>>) -> Self {
        let (mut roots, mut children) = (Vec::new(), vec![Vec::new(); parents.len()]);
        for (node, parent) in parents.enumerate() {
            parent.map_or(&mut roots, |it| &mut children[it]).push(node);
        }
        Self { roots, children }
    }

    /// The rows of an inclusive metric: for each root itself, and then, for every node below it
    /// in preorder, that node's children.
    pub(crate) fn inclusive_rows(&self) -> Vec<usize> {
        let (mut rows, mut roots) = (Vec::new(), self.roots.iter().peekable());
        for (node, children) in self.children.iter().enumerate() {
            rows.extend(roots.next_if(|&&root| root == node));
            rows.extend(children);
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inclusive_rows_are_neither_in_preorder_nor_breadth_first() {
        // 0 { 1 { 2 { 3 } }, 4 { 5 } }, 6 { 7 }
        let parents = [
            None,
            Some(0),
            Some(1),
            Some(2),
            Some(0),
            Some(4),
            None,
            Some(6),
        ];
        let rows = Shape::new(parents.into_iter()).inclusive_rows();
        assert_eq!(rows, [0, 1, 4, 2, 3, 5, 6, 7]);
    }
}
