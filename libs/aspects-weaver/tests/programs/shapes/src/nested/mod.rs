pub(crate) mod leaf;
