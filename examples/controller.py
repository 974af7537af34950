import rclpy
from geometry_msgs.msg import Twist, Vector3, Vector3Stamped


def steer(bearing):  # a unit ray to the target: x right, y down, z forward
    rates.publish(Twist(angular=Vector3(y=2.0 * bearing.vector.y, z=-2.0 * bearing.vector.x)))  # pitch, yaw in rad/s
    watchdog.reset()


rclpy.init()
node = rclpy.create_node("controller")
rates = node.create_publisher(Twist, "gimbal_rates", 1)
watchdog = node.create_timer(0.25, lambda: rates.publish(Twist()))  # no bearing: stand still
node.create_subscription(Vector3Stamped, "bearing", steer, 1)
rclpy.spin(node)
