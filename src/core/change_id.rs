//! The place of a change in its plan.

index_vec::define_index_type! {
    /// An index into `Plan::changes`.
    pub struct ChangeId = usize;
}
