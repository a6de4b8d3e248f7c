"""What happened: who owns each DAG, which side ran each interval, and whether the copies equal their originals."""
