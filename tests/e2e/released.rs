//! What users wrote for an earlier release goes on working. Nothing under tests/released is ever edited.

use crate::support::*;

#[test]
fn the_examples_of_the_first_release_pass_unchanged() {
    let cases = project("tests/released/examples/tests");
    let policies = project("tests/released/examples/policies");
    assert_has(kube_retain(&["test", &cases, "--policy", &policies]).success(), &["\n19 passed, 0 failed"]);
}
