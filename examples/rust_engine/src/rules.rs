//! The game. Reads and writes come in the same order as in hearth.py, since the logs are compared.

use crate::protocol::{Fault, World, MALFORMED, NO_FAULT};

const SITES: usize = 4;
const MOST: i32 = 999;
const HEAT: usize = 0;
const WATER: usize = SITES;
const WOOD: usize = 2 * SITES;
const TOO_WET: Fault = 1;

pub const CELLS: usize = 3 * SITES;
pub const TOKEN_WIDTH: usize = 3;
pub const HELLO: &str = r#"{
    "number": "i16", "logs_reads": true, "passes_turns": true,
    "cells": [
        {"name": "heat", "kind": "integer", "low": 0, "high": 999, "count": 4},
        {"name": "water", "kind": "integer", "low": 0, "high": 999, "count": 4},
        {"name": "wood", "kind": "integer", "low": 0, "high": 999, "count": 4}
    ],
    "runes": [
        {"name": "kindle", "operands": [4]},
        {"name": "douse", "operands": [4]},
        {"name": "conduct", "operands": [4, 4]},
        {"name": "grow", "operands": [4]}
    ],
    "executors": ["apprentice", "master"],
    "faults": ["too_wet"]
}"#;

pub struct Rules {
    pub planted_bug: bool,
}

impl Rules {
    pub fn cast(&self, world: &mut World, token: &[i32]) -> Fault {
        match *token {
            [0, site @ 0..=3, 0] => return kindle(world, site as usize),
            [1, site @ 0..=3, 0] => douse(world, site as usize),
            [2, from @ 0..=3, to @ 0..=3] => self.conduct(world, from as usize, to as usize),
            [3, site @ 0..=3, 0] => grow(world, site as usize),
            _ => return MALFORMED,
        }
        NO_FAULT
    }

    fn conduct(&self, world: &mut World, source: usize, target: usize) {
        let (here, there) = (world.get(HEAT + source), world.get(HEAT + target));
        let flow = if self.planted_bug {
            (here - there) / 3 // rounds towards zero, where Python's `//` rounds down
        } else {
            (here - there).div_euclid(3)
        };
        world.set(HEAT + source, here - flow);
        world.set(HEAT + target, there + flow);
    }
}

fn kindle(world: &mut World, site: usize) -> Fault {
    if world.get(WATER + site) / 100 > 8 {
        return TOO_WET;
    }
    let wood = world.get(WOOD + site);
    let burnt = wood / (4 - i32::from(world.executor));
    world.set(WOOD + site, wood - burnt);
    add(world, HEAT + site, burnt);
    NO_FAULT
}

fn douse(world: &mut World, site: usize) {
    let (heat, water) = (world.get(HEAT + site), world.get(WATER + site));
    let steam = heat.min(water) / 2;
    world.set(HEAT + site, heat - steam);
    world.set(WATER + site, water - steam);
    add(world, WATER + (site + 1) % SITES, steam);
}

fn grow(world: &mut World, site: usize) {
    let water = world.get(WATER + site);
    let drunk = water * (MOST - world.get(HEAT + site)) / (2 * MOST);
    world.set(WATER + site, water - drunk);
    add(world, WOOD + site, drunk);
}

pub fn smoulder(world: &mut World) {
    for site in 0..SITES {
        let (heat, wood) = (world.get(HEAT + site), world.get(WOOD + site));
        world.set(WOOD + site, (wood - heat / 4).max(0));
        world.set(HEAT + site, heat - heat / 8);
    }
}

fn add(world: &mut World, cell: usize, amount: i32) {
    let value = world.get(cell);
    world.set(cell, (value + amount).min(MOST));
}
