"""From a graph to the flat program of real instructions that `codegen` takes."""
