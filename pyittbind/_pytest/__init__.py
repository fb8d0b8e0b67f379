"""Records a run of pytest. The plugin pyittbind_pytest loads this if it is asked to."""
