package vec

// Lanes is the length of a row of a block.
const Lanes = 192
