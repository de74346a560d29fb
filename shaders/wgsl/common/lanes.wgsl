// The invocations of a workgroup that share a line, as `lanes.rs` arranges them.
struct Team {
    teams: u32,
    index: u32,
    lanes: u32,
    lane: u32,
    // The distance in invocations between neighbouring lanes.
    gap: u32,
}

fn join_team(thread: u32) -> Team {
    let lanes = 1u << params.lane_bits;
    let teams = {{ threads }}u >> params.lane_bits;
    if params.lanes_adjacent != 0u {
        return Team(teams, thread >> params.lane_bits, lanes, thread & (lanes - 1u), 1u);
    }
    return Team(teams, thread & (teams - 1u), lanes, thread >> firstTrailingBit(teams), teams);
}
