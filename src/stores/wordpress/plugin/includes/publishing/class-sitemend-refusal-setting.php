<?php
/**
 * The setting that makes errors refuse a publication.
 *
 * @package sitemend
 */

/**
 * Its field on the plugin's page, and telling the daemon when it changes.
 */
final class Sitemend_Refusal_Setting {
	/**
	 * Registers the option and its field.
	 */
	public static function register(): void {
		$option = array(
			'type'              => 'boolean',
			'default'           => false,
			'sanitize_callback' => 'rest_sanitize_boolean',
		);
		register_setting( 'sitemend', Sitemend_Post_Lint::OPTION, $option );
		add_settings_section( 'sitemend_publishing', __( 'Publishing', 'sitemend' ), '__return_null', 'sitemend' );
		add_settings_field( Sitemend_Post_Lint::OPTION, __( 'Errors', 'sitemend' ), array( self::class, 'show' ), 'sitemend', 'sitemend_publishing' );
	}

	/**
	 * Prints the field.
	 */
	public static function show(): void {
		printf(
			'<label><input type="checkbox" name="%s" value="1"%s> %s</label><p class="description">%s</p>',
			esc_attr( Sitemend_Post_Lint::OPTION ),
			checked( Sitemend_Post_Lint::refuses_errors(), true, false ),
			esc_html__( 'Refuse to publish a post that has errors', 'sitemend' ),
			esc_html__( 'A dead link or garbled text must be corrected first. A draft can always be saved, and a published post stays published. If the daemon does not answer in 2 seconds, the post is published and checked afterwards.', 'sitemend' )
		);
	}

	/**
	 * Tells the daemon when the setting or the connection has been stored.
	 *
	 * @param string $option The option that has changed.
	 */
	public static function note_change( $option ): void {
		if ( Sitemend_Post_Lint::OPTION === $option || Sitemend_Daemon::OPTION === $option ) {
			Sitemend_Post_Lint::announce( Sitemend_Post_Lint::refuses_errors() );
		}
	}

	/**
	 * Tells the daemon that nothing is refused without a connection, while that can still be said.
	 *
	 * @param string $option The option that is about to be deleted.
	 */
	public static function note_disconnection( $option ): void {
		if ( Sitemend_Daemon::OPTION === $option && Sitemend_Post_Lint::refuses_errors() ) {
			Sitemend_Post_Lint::announce( false );
		}
	}

	/**
	 * Tells the daemon that nothing is refused once this plugin is switched off.
	 *
	 * @param string $plugin The main file of the plugin that was switched off.
	 */
	public static function note_deactivation( $plugin ): void {
		if ( 'sitemend.php' === basename( (string) $plugin ) && Sitemend_Post_Lint::refuses_errors() ) {
			Sitemend_Post_Lint::announce( false );
		}
	}
}
