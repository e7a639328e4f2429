"""The work that grows with the number of pairs. Every engine gives the same bits."""
