"""The porting page: the defaults of each framework, and the script that ports each layer."""
