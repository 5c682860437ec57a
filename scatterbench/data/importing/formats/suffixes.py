"""The extensions of the files that hold frames."""

VIDEO = (".avi", ".mp4", ".mov")
KEYED = (".npz", ".mat", ".h5", ".hdf5", ".hdf")
PICKLE = (".pkl", ".pickle", ".pt", ".pth", ".joblib")
DATA = (".png", ".bmp", ".jpg", ".jpeg", ".tif", ".tiff", ".npy", *VIDEO, *KEYED, *PICKLE)
NAMES = "PNG, TIFF, BMP, JPEG, AVI, MP4, MOV, NPY, NPZ, HDF5 or MAT"
