//! Gives a local to each variable that is still read, and decides which can be non-nullable.
//!
//! A non-nullable local may only be read where an assignment precedes it in the same construct
//! or one around it. A variable that breaks this rule gets a nullable local. Variables of one type
//! share a local where the stretches of code over which they hold a value do not overlap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::token::{Construct, Demand, Handlers, Token};
use crate::ir::{Body, Type, Value};

/// The locals whose indices take one byte.
const SHORT_INDICES: usize = 128;

#[derive(Clone, Copy, Default)]
struct Variable {
    reads: u32,
    writes: u32,
    /// Some copy leaves it to this variable's type whether null is allowed.
    copied_into: bool,
    /// The depth of the construct whose assignment is in force, while scanning.
    assigned_at: Option<usize>,
    /// It is read where validation sees no assignment.
    unscoped: bool,
    nullable: bool,
    /// Its first and last mentions, as token indices counted from 1.
    span: Option<(usize, usize)>,
    /// The same, widened to the outermost loops around them.
    loop_span: (usize, usize),
    local: Option<u32>,
}

/// The locals of one function.
pub(super) struct Locals {
    variables: SecondaryMap<Value, Variable>,
    /// The type of each local after the parameters.
    pub declared: Vec<Type>,
}

impl Locals {
    /// Also removes from `tokens` the assignments and reads that turn out not to be needed.
    pub(super) fn assign(body: &Body, zeroed: &[Value], tokens: &mut Vec<Token>) -> Self {
        let mut locals = Self { variables: SecondaryMap::new(), declared: Vec::new() };
        locals.variables.resize(body.values.len());
        locals.count(body, tokens);
        locals.fuse(tokens);
        locals.scan(body, zeroed, tokens);
        locals.spread_nullability(tokens);
        locals.share(body);
        locals
    }

    /// The local of `variable`, if anything reads it.
    pub(super) fn index(&self, variable: Value) -> Option<u32> {
        self.variables[variable].local
    }

    /// Whether `variable` has had to allow null.
    pub(super) fn is_nullable(&self, variable: Value) -> bool {
        self.variables[variable].nullable
    }

    /// The type that `variable` is held at.
    pub(super) fn type_of(&self, body: &Body, variable: Value) -> Type {
        match body.ty(variable) {
            Type::Bool => Type::I32,
            ty if self.is_nullable(variable) => ty.nullable(),
            ty => ty,
        }
    }

    fn count(&mut self, body: &Body, tokens: &[Token]) {
        body.params.iter().for_each(|&param| self.variables[param].writes += 1);
        for token in tokens {
            match *token {
                Token::Get(variable, _) => self.variables[variable].reads += 1,
                Token::Set(variable) | Token::Tee(variable, _) => {
                    self.variables[variable].writes += 1
                }
                _ => {}
            }
            if let Token::Get(_, Demand::Into(to))
            | Token::Tee(_, Demand::Into(to))
            | Token::Undefine(to) = *token
            {
                self.variables[to].copied_into = true;
            }
        }
    }

    /// A read straight after an assignment takes the value from the stack.
    fn fuse(&mut self, tokens: &mut Vec<Token>) {
        let mut fused = Vec::with_capacity(tokens.len());
        for token in tokens.drain(..) {
            match (fused.last(), &token) {
                (Some(&Token::Set(set)), &Token::Get(variable, demand)) if set == variable => {
                    fused.pop();
                    let data = &mut self.variables[variable];
                    data.reads -= 1;
                    if data.reads > 0 || data.copied_into || data.writes > 1 {
                        fused.push(Token::Tee(variable, demand));
                    }
                }
                _ => fused.push(token),
            }
        }
        *tokens = fused;
    }

    fn scan(&mut self, body: &Body, zeroed: &[Value], tokens: &[Token]) {
        let ends = construct_ends(tokens);
        // For each open construct: how many assignments were in force before it.
        let mut scopes = Vec::new();
        // For each open loop: the depth of its body, and its start.
        let mut loops: Vec<(usize, usize)> = Vec::new();
        let mut in_force = Vec::new();
        for &variable in body.params.iter().chain(zeroed) {
            let data = &mut self.variables[variable];
            (data.assigned_at, data.span) = (Some(0), Some((0, 0)));
        }
        for (at, token) in (1..).zip(tokens) {
            let around = loops.first().map_or((at, at), |&(_, start)| (start, ends[start]));
            match *token {
                Token::Get(variable, _) => {
                    let data = &mut self.variables[variable];
                    data.unscoped |= data.assigned_at.is_none();
                    // The value must outlast every loop that was entered after it was assigned.
                    let entered =
                        loops.partition_point(|&(depth, _)| Some(depth) <= data.assigned_at);
                    data.mention(
                        at,
                        loops.get(entered).map_or(at, |&(_, start)| ends[start]),
                        around,
                    );
                }
                Token::Set(variable) | Token::Tee(variable, _) => {
                    let data = &mut self.variables[variable];
                    if data.assigned_at.is_none() {
                        data.assigned_at = Some(scopes.len());
                        in_force.push(variable);
                    }
                    data.mention(at, at, around);
                }
                Token::Open { construct, .. } => {
                    scopes.push(in_force.len());
                    if construct == Construct::Loop {
                        loops.push((scopes.len(), at));
                    }
                }
                Token::Try(_) => scopes.push(in_force.len()),
                Token::Else | Token::Hold | Token::End | Token::EndTry(_) => {
                    for variable in in_force.drain(scopes.last().copied().unwrap_or(0)..) {
                        self.variables[variable].assigned_at = None;
                    }
                    if !matches!(token, Token::Else | Token::Hold) {
                        loops.pop_if(|(depth, _)| *depth == scopes.len());
                        scopes.pop();
                    }
                }
                _ => {}
            }
            if let Token::EndTry(handlers) = token {
                for &(_, landing) in &handlers.landings {
                    let payload = &body.blocks[landing].params;
                    if Handlers::stores_payload(handlers.legacy, &body.blocks[landing]) {
                        payload.iter().for_each(|&to| self.variables[to].mention(at, at, around));
                    }
                }
            }
        }
    }

    fn spread_nullability(&mut self, tokens: &[Token]) {
        let mut copies: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
        let unscoped = self.variables.iter().filter(|(_, data)| data.unscoped);
        let mut pending: Vec<Value> = unscoped.map(|(variable, _)| variable).collect();
        for token in tokens {
            match *token {
                Token::Get(from, Demand::Into(to)) | Token::Tee(from, Demand::Into(to)) => {
                    copies.entry(from).or_default().push(to);
                }
                Token::Undefine(variable) => pending.push(variable),
                _ => {}
            }
        }
        while let Some(variable) = pending.pop() {
            self.variables[variable].nullable = true;
            pending.extend(copies.remove(&variable).unwrap_or_default());
        }
    }

    /// A linear scan. A parameter that had to allow null is left to the encoder to copy.
    fn share(&mut self, body: &Body) {
        let mut slots: Vec<(Type, u32)> = Vec::new();
        let mut busy: FxHashMap<Type, BinaryHeap<Reverse<(usize, u32)>>> = FxHashMap::default();
        for (slot, &param) in (0..).zip(&body.params) {
            let ty = body.ty(param);
            let keeps = self.type_of(body, param) == ty || ty == Type::Bool;
            let until = self.variables[param].stretch().map_or(0, |(_, last)| last);
            self.variables[param].local = if keeps { Some(slot) } else { None };
            slots.push((ty, 0));
            busy.entry(ty).or_default().push(Reverse((if keeps { until } else { 0 }, slot)));
        }
        let waiting =
            self.variables.iter().filter(|(_, data)| data.reads > 0 && data.local.is_none());
        let mut waiting: Vec<((usize, usize), Value)> =
            waiting.filter_map(|(variable, data)| Some((data.stretch()?, variable))).collect();
        waiting.sort_unstable();
        let mut free: FxHashMap<Type, BinaryHeap<Reverse<u32>>> = FxHashMap::default();
        for &((first, last), variable) in &waiting {
            let ty = self.type_of(body, variable);
            let of_type = busy.entry(ty).or_default();
            let free = free.entry(ty).or_default();
            while let Some(&Reverse((until, slot))) = of_type.peek()
                && until < first
            {
                of_type.pop();
                free.push(Reverse(slot));
            }
            // Always the lowest free local, so that code which is alike gets the same indices.
            let slot = match free.pop() {
                Some(Reverse(slot)) => slot,
                None => {
                    slots.push((ty, 0));
                    slots.len() as u32 - 1
                }
            };
            of_type.push(Reverse((last, slot)));
            let data = &mut self.variables[variable];
            data.local = Some(slot);
            slots[slot as usize].1 += data.reads + data.writes;
        }

        // The busiest locals get the short indices, and equal types are declared together.
        let params = body.params.len();
        let mut order: Vec<usize> = (params..slots.len()).collect();
        order.sort_by_key(|&slot| Reverse(slots[slot].1));
        let short = SHORT_INDICES.saturating_sub(params).min(order.len());
        let busiest = order[..short].to_vec();
        let rank_of_type =
            |&slot: &usize| busiest.iter().position(|&it| slots[it].0 == slots[slot].0);
        order[..short].sort_by_cached_key(rank_of_type);
        order[short..].sort_by_key(|&slot| slots[slot].0);
        let mut index: Vec<u32> = (0..slots.len() as u32).collect();
        (params as u32..).zip(&order).for_each(|(new, &slot)| index[slot] = new);
        for &(_, variable) in &waiting {
            let local = &mut self.variables[variable].local;
            *local = local.map(|slot| index[slot as usize]);
        }
        self.declared = order.iter().map(|&slot| slots[slot].0).collect();
    }
}

impl Variable {
    fn mention(&mut self, at: usize, until: usize, around: (usize, usize)) {
        if self.span.is_none() {
            self.loop_span = around;
        }
        let (first, last) = self.span.unwrap_or((at, until));
        self.span = Some((first, last.max(until)));
        self.loop_span.1 = around.1;
    }

    /// Where it needs its local. If no assignment is seen to cover each read, its value may come
    /// from an earlier trip through any loop that mentions it.
    fn stretch(&self) -> Option<(usize, usize)> {
        self.span.map(|span| if self.unscoped { self.loop_span } else { span })
    }
}

/// For the index of each token that opens a construct, counted from 1, that of its `End`.
fn construct_ends(tokens: &[Token]) -> Vec<usize> {
    let mut ends = vec![0; tokens.len() + 1];
    let mut open = Vec::new();
    for (at, token) in (1..).zip(tokens) {
        match token {
            Token::Open { .. } => open.push(at),
            Token::End => ends[open.pop().unwrap_or(0)] = at,
            _ => {}
        }
    }
    ends
}
