pub mod inline {
    pub mod deep;
}
