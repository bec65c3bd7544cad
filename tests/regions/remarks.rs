use eggress::Optimizer;
use eggress::flow::{Fate, Reason};

use crate::{BOXED_LOOP, RARE_ESCAPE, optimized};

/// The line and fate of a site, with the lines and reasons that forced it.
type Site = (u32, Fate, Vec<(u32, Reason)>);

fn remarks(text: &str) -> Vec<Site> {
    let remarks = optimized(text, Optimizer::new()).1.stats.remarks.into_iter();
    remarks
        .map(|it| {
            (
                it.pos.line,
                it.fate,
                it.causes.iter().map(|cause| (cause.pos.line, cause.reason)).collect(),
            )
        })
        .collect()
}

#[test]
fn sites_that_meet_in_a_loop_are_both_removed() {
    assert_eq!(remarks(BOXED_LOOP), [(9, Fate::Removed, vec![]), (18, Fate::Removed, vec![])]);
}

#[test]
fn a_delayed_site_names_the_operation_that_needs_it() {
    assert_eq!(
        remarks(RARE_ESCAPE),
        [(17, Fate::Delayed, vec![(25, Reason::Operation("setglobal"))])]
    );
}

#[test]
fn kept_sites_say_why() {
    let text = "struct Box { value: i64 }
        finalized struct File { handle: i64 }
        func @make(n: i64) -> ref Box {
        entry:
          file = malloc File
          cells = malloc_array [i64], n
          box = malloc Box
          return box
        }";
    let kept = |line, cause, reason| (line, Fate::Kept, vec![(cause, reason)]);
    assert_eq!(
        remarks(text),
        [
            kept(5, 5, Reason::NoRule),
            kept(6, 6, Reason::Limit),
            kept(7, 8, Reason::Operation("return"))
        ]
    );
}

#[test]
fn remarks_are_in_the_statistics() {
    let stats = serde_json::to_value(optimized(RARE_ESCAPE, Optimizer::new()).1.stats).unwrap();
    let remark = &stats["remarks"][0];
    assert_eq!(remark["fate"], "delayed");
    assert_eq!(remark["type"], "Pair");
    assert_eq!(remark["causes"][0]["reason"], "setglobal");
    assert_eq!(remark["causes"][0]["pos"]["line"], 25);
}
